"""Pins: they hold from the next request, and through compactions, clears and whatever the agent does to its history."""

import pytest

from lab.agent import Agent, filler
from lab.apis import CHAT, RESPONSES, Say
from lab.product import Proxy, conversations, latest_id, lcs
from lab.steering import compact_and_go_on
from lab.stories import build_the_shop, with_a_shell
from littlecoder_status.watchdog import prompts

PIN = "Never touch prod."


def test_a_compaction_has_each_pin_once_and_none_that_was_taken_off(agent, server, compact):
    with_a_shell(agent)
    agent.send()
    lcs("pin", "Staging is read-only.")
    lcs("pin", "Use", "tabs.")
    agent.read(10)
    assert server.seen[-1].cached == server.seen[-2].prompt
    assert lcs("pin").stdout == "1. Staging is read-only.\n2. Use tabs.\n"
    compact(agent)
    compact(agent)
    assert server.seen[-1].text.count("Staging is read-only.") == 1
    lcs("unpin", "1")
    assert "Staging" not in compact(agent)
    assert "Use tabs." in server.seen[-1].text


def test_pins_that_cannot_be_meant_are_refused(agent):
    with_a_shell(agent)
    agent.send()
    assert "no pins" in lcs("unpin", expect=1).stderr
    assert "Pins may take 3072 bytes" in lcs("pin", "x" * 4000, expect=1).stderr
    lcs("pin", "Use tabs.")
    lcs("pin", "Use \x1b[31mgit.")
    assert "2. Use  [31mgit." in lcs("unpin", "use", expect=1).stderr


@pytest.mark.every_api
def test_the_model_reads_the_pins_after_a_clear_and_after_the_next_compaction(agent, server):
    agent.ask("The old task.")
    lcs("pin", "Never touch prod.")
    lcs("clear")
    agent.ask("The new task.")
    first = server.seen[-1].messages[1]["content"]
    assert first.index("Never touch prod.") < first.index("The new task.")
    while not server.of_kind("summary"):
        agent.explain(1500)
    assert server.seen[-1].text.count("Never touch prod.") == 1
    assert not any("The old task." in seen.text for seen in server.seen[1:])


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def assert_the_pin_holds(agent, server):
    """It is listed, and the model reads it now and after the next compaction."""
    assert PIN in lcs("pin").stdout
    assert PIN in server.seen[-1].text
    agent.read(900)
    compact_and_go_on(agent, server, "The shop has a cart.")
    assert server.seen[-1].text.count(PIN) == 1


@pytest.mark.parametrize("interrupted", ["a step", "the reply to a message"])
def test_a_pin_made_after_esc_holds(agent, server, interrupted):
    build_the_shop(agent)
    server.script.append(Say(calls=[("call_never_sent_back", "read", {"path": "prod.ini"})]))
    if interrupted == "a step":
        agent.read(300)
    else:
        agent.ask("Now deploy it.")
    lcs("pin", PIN)
    pinned_in = latest_id()
    agent.messages.append(user("Use staging instead."))
    agent.send()
    assert PIN in server.seen[-1].text
    assert [row["id"] for row in conversations()] == [pinned_in]
    assert_the_pin_holds(agent, server)


def test_a_pin_holds_after_a_rewind_to_before_it(agent, server):
    rewound = build_the_shop(agent).fork()
    agent.ask("Take way A.")
    agent.read(300)
    lcs("pin", PIN)
    rewound.ask("Take way B.")
    assert_the_pin_holds(rewound, server)


def compacted_by_codex(proxy, server):
    """codex asks without tools. Then it keeps only the user's messages, with its context before the last of them."""
    context = [{"role": "developer", "content": "You may write files."}]
    context.append(user("<environment_context>\n  <cwd>/shop</cwd>\n</environment_context>"))
    agent = Agent(proxy.url, RESPONSES, filler(100, "rule"), headers={"session-id": "one"}).as_("codex")
    agent.messages = [*context, user("Build the shop.")]
    agent.send()
    agent.add_calls(("exec_command", {"cmd": "cat shop.py"}, filler(1500))).send()
    agent.ask("Add a cart.")
    lcs("pin", PIN)

    asking = agent.fork(options=agent.options | {"tools": []})
    answer = asking.ask("You are performing a CONTEXT CHECKPOINT COMPACTION. Sum the work up for another model.")
    summary = RESPONSES.reply_in_stream(answer.content).text
    bridge = user(f"Another language model started to solve this problem and produced a summary:\n{summary}")
    agent.messages = [user("Build the shop."), *context, user("Add a cart."), bridge]
    return agent


def compacted_by_qwen_code(proxy, server):
    """qwen-code asks in an ordinary turn. It has no session header, so only the summary ties the two histories."""
    context = "<system-reminder>The working folder is /shop.</system-reminder>"
    agent = Agent(proxy.url).as_("qwen-code")
    agent.ask(f"{context}Build the shop.")
    agent.add_calls(("read_file", {"file_path": "/shop/shop.py"}, filler(1500))).send()
    agent.ask("Add a cart.")
    lcs("pin", PIN)

    server.script.append(Say("<state_snapshot>The shop is built, and its cart comes next.</state_snapshot>"))
    answer = agent.ask("You are the component that summarizes a conversation. Produce the <state_snapshot> XML.")
    summary = CHAT.reply_in_stream(answer.content).text
    opening = user(f"{context}{summary}\n\nResume the prior task using the summary above.")
    agent.messages = [opening, assistant("Got it. Thanks for the additional context!")]
    return agent


@pytest.mark.parametrize("compacted", [compacted_by_codex, compacted_by_qwen_code])
def test_a_pin_holds_when_the_agent_compacts_by_itself(proxy, server, compacted):
    agent = compacted(proxy, server)
    agent.messages.append(user("Now the checkout."))
    agent.send()
    assert PIN in lcs("pin").stdout
    assert "The agent compacted" in lcs("log").stdout
    assert "Keep one set of tools" not in lcs("why").stdout
    assert_the_pin_holds(agent, server)


@pytest.mark.parametrize("headers", [{"x-session-id": "one"}, {}], ids=["with a session header", "without"])
def test_a_pin_and_a_compaction_hold_when_another_model_gets_the_reasoning_as_text(proxy, server, headers):
    agent = Agent(proxy.url, headers=headers).as_("pi")
    answers = [Say(f"Part {n} is built.", thought=f"Part {n} looks finished to me.") for n in range(3)]
    for n, answer in enumerate(answers):
        if n == 2:
            lcs("pin", PIN)
            lcs("compact")
        agent.messages.append(user(f"Build part {n}."))
        agent.send()
        server.script.append(answer)
        agent.read(900, thought="I should read the next file.")
        agent.add_reply()

    agent.options["model"] = "another"
    for reply in agent.messages:
        if reply["role"] == "assistant":  # as pi 0.68.1 does
            reply["content"] = reply.pop("reasoning_content") + (reply["content"] or "")
    agent.messages.append(user("Now the checkout."))
    agent.send()

    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert PIN in server.seen[-1].text
    assert PIN in lcs("pin").stdout
    assert len(server.of_kind("summary")) == 1


def compact_in_opencode(agent):
    """opencode asks under another system prompt, and then sends the reply as the answer to a question of its own."""
    system = "You are a context summarization agent."
    asking = Agent(agent.url, system=system, headers=agent.headers, tools=None)
    summary = CHAT.reply_in_stream(asking.ask(f"<conversation>\n{agent.messages}\n</conversation>").content).text
    agent.messages = [user("What did we do so far?"), assistant(summary)]


def test_opencodes_compact_twice_leaves_one_handover_without_a_removed_pin(proxy, server):
    agent = build_the_shop(Agent(proxy.url, headers={"x-session-id": "one"}).as_("opencode"))
    lcs("pin", PIN)
    compact_in_opencode(agent)
    agent.messages.append(user("Add a cart."))
    agent.send()
    assert PIN in server.seen[-1].text
    agent.read(900)
    agent.read(900)

    lcs("unpin", "1")
    compact_in_opencode(agent)
    agent.messages.append(user("Now the checkout."))
    agent.send()

    sent = server.seen[-1].text
    assert sent.count(prompts.COMPACTED) == 1
    assert PIN not in sent
    assert "Build the shop." in sent


def test_a_pin_outlives_an_agent_that_drops_and_rewrites_old_turns(proxy, server):
    agent = build_the_shop(Agent(proxy.url, headers={"x-session-id": "one"}))
    agent.ask("Use decimals. (a hint that goes again)")
    lcs("pin", "use Decimal")
    agent.messages[-1]["content"] = "Use decimals."
    agent.ask("Next.")
    agent.read(10)
    del agent.messages[1:-2]
    agent.read(10)
    assert lcs("pin").stdout == "1. use Decimal\n"


@pytest.mark.every_api
def test_a_pin_and_an_unpin_reach_the_model_at_its_next_request_from_the_cache(keep, agent, proxy, server):
    build_the_shop(agent)
    lcs("pin", PIN)
    agent.read(10)
    assert PIN in server.seen[-1].messages[-1]["content"]
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    agent.read(10)
    assert server.seen[-1].text.count(PIN) == 1
    lcs("unpin", "1")
    agent.read(10)
    assert f"{prompts.NO_PINS}\n{prompts.UNPINNED.format(start=PIN)}" in server.seen[-1].messages[-1]["content"]
    turns = server.of_kind("turn")[-4:]
    assert [seen.cached for seen in turns[1:]] == [seen.prompt for seen in turns[:-1]]


def test_after_an_undo_the_model_reads_the_pins_that_are_listed(agent, server):
    build_the_shop(agent)
    lcs("pin", "Use tabs in Go.")
    compact_and_go_on(agent, server, "The shop has a cart.")
    lcs("unpin", "1")
    lcs("pin", "Use tabs")
    agent.read(900)
    agent.read(900)
    compact_and_go_on(agent, server, "The shop has a till.")
    lcs("compact", "--undo")
    agent.read(10)
    assert lcs("pin").stdout == "1. Use tabs\n"
    assert "The shop has a cart." in server.seen[-1].text
    assert server.seen[-1].text.count("Use tabs") == 1
    assert "in Go" not in server.seen[-1].text


@pytest.mark.idle
def test_a_pin_does_not_waste_what_was_read_ahead(agent, proxy, server):
    build_the_shop(agent)
    lcs("compact")
    proxy.finish_idle_work()
    lcs("pin", PIN)
    agent.ask("Now deploy it.")
    assert PIN in server.seen[-1].messages[-1]["content"].partition(prompts.PINS_CHANGED)[2]
    assert server.seen[-1].fresh < 100


def with_large_pins_in_a_smaller_window(keep, server, window):
    server.engine.window = 65536
    agent = Agent(keep(Proxy(server.url)).url)
    agent.ask("Build the shop.")
    lcs("pin", filler(3400, "rule"))
    server.engine.window = window
    proxy = keep(Proxy(server.url))
    agent.url = proxy.url
    return agent, proxy


def test_a_pause_names_the_pins_that_cause_it(keep, server):
    agent, proxy = with_large_pins_in_a_smaller_window(keep, server, 4096)
    for _ in range(3):
        agent.read(30)
    assert filler(3400, "rule") in server.seen[-1].text
    assert "Your pins take" in proxy.saying("Paused")[0]
    assert "Your pins crowd the window" in lcs("why").stdout


def test_pins_that_fill_the_window_are_named_in_the_error(keep, server):
    agent, _ = with_large_pins_in_a_smaller_window(keep, server, 2048)
    error = agent.read(30, expect=400).text
    assert "your pins" in error
    assert "lcs unpin" in error
    lcs("unpin", "1")
    agent.send()
    assert server.refused == []


def test_a_note_on_pins_stays_off_a_branch_with_another_message_in_its_place(agent, server):
    agent.add_user("Go.").read(10)
    fork = agent.fork()
    agent.ask("Do this.")
    read_before = server.seen[-1].messages
    lcs("pin", PIN)
    fork.ask("Do that.")
    assert PIN in server.seen[-1].text

    agent.read(10)
    assert server.seen[-1].messages[: len(read_before)] == read_before
    assert PIN in server.seen[-1].messages[-1]["content"]
