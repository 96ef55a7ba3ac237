"""Pins and compactions hold when the agent interrupts, rewrites or replaces its history."""

import json

import pytest

from lab.agent import Agent, filler, tools_of
from lab.apis import CHAT, RESPONSES, Say
from lab.product import Proxy, ask_to_compact, lcs, status
from lab.steering import compact_and_go_on, say
from littlecoder_status.watchdog import prompts

PIN = "Never touch prod."
SESSION = {"x-session-id": "one"}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def at_work(agent):
    agent.ask("Build the shop.")
    agent.read(900)
    agent.read(900)
    return agent


def assert_the_pin_holds(agent, server):
    """It is listed, and the model gets it with the next compaction."""
    assert PIN in lcs("pin").stdout
    agent.read(900)
    compact_and_go_on(agent, server, "The shop has a cart.")
    assert server.seen[-1].text.count(PIN) == 1


@pytest.mark.parametrize("interrupted", ["a step", "the reply to a message"])
def test_a_pin_made_after_esc_holds(agent, server, proxy, interrupted):
    at_work(agent)
    server.script.append(Say(calls=[("call_never_sent_back", "read", {"path": "prod.ini"})]))
    if interrupted == "a step":
        agent.read(300)
    else:
        say(agent, "Now deploy it.")
    lcs("pin", PIN)
    agent.messages.append(user("Use staging instead."))
    agent.send()
    assert proxy.saying("stays on the branch") == []
    assert_the_pin_holds(agent, server)


def test_a_pin_holds_after_a_rewind_to_before_it(agent, server):
    rewound = at_work(agent).fork()
    say(agent, "Take way A.")
    agent.read(300)
    lcs("pin", PIN)
    say(rewound, "Take way B.")
    assert_the_pin_holds(rewound, server)


def compacted_by_codex(proxy, server):
    """codex asks without tools. Then it keeps only the user's messages, with its context before the last of them."""
    context = [{"role": "developer", "content": "You may write files."}]
    context.append(user("<environment_context>\n  <cwd>/shop</cwd>\n</environment_context>"))
    agent = Agent(proxy.url, RESPONSES, filler(100, "rule"), headers={"session-id": "one"}).as_("codex")
    agent.messages = [*context, user("Build the shop.")]
    agent.send()
    agent.add_calls(("exec_command", {"cmd": "cat shop.py"}, filler(1500))).send()
    say(agent, "Add a cart.")
    lcs("pin", PIN)

    asking = agent.fork(options=agent.options | {"tools": []})
    answer = say(asking, "You are performing a CONTEXT CHECKPOINT COMPACTION. Sum the work up for another model.")
    summary = RESPONSES.text_in_stream(answer.content)
    bridge = user(f"Another language model started to solve this problem and produced a summary:\n{summary}")
    agent.messages = [user("Build the shop."), *context, user("Add a cart."), bridge]
    return agent


def compacted_by_qwen_code(proxy, server):
    """qwen-code asks in an ordinary turn. It has no session header, so only the summary ties the two histories."""
    context = "<system-reminder>The working folder is /shop.</system-reminder>"
    agent = Agent(proxy.url).as_("qwen-code")
    agent.ask(f"{context}Build the shop.")
    agent.add_calls(("read_file", {"file_path": "/shop/shop.py"}, filler(1500))).send()
    say(agent, "Add a cart.")
    lcs("pin", PIN)

    server.script.append(Say("<state_snapshot>The shop is built, and its cart comes next.</state_snapshot>"))
    answer = say(agent, "You are the component that summarizes a conversation. Produce the <state_snapshot> XML.")
    summary = CHAT.text_in_stream(answer.content)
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


@pytest.mark.parametrize("headers", [SESSION, {}], ids=["with a session header", "without"])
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
        agent.messages.append(CHAT.message(answer))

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


@pytest.mark.parametrize("way", ["auto", "summary"])
@pytest.mark.parametrize("headers", [SESSION, {}], ids=["with a session header", "without"])
def test_an_agent_that_sends_only_its_last_turns_is_not_compacted_at_every_request(keep, server, headers, way):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH=way)).url, headers=headers)
    agent.ask("Read every file.")
    for n in range(40):
        agent.add_reads(700)
        call, result = agent.messages[-2:]
        call["tool_calls"][0]["id"] = result["tool_call_id"] = f"call_{n}"  # as a server that makes up no random ids
        del agent.messages[1:-20]
        agent.send()
    assert server.refused == []
    assert len(server.of_kind("summary")) <= 5
    assert status()["compactions"] <= 5


def test_a_compaction_that_falls_away_is_told_of(agent, server):
    agent.ask("Build the shop.")
    agent.read(900)
    rewound = agent.fork()
    agent.read(900)
    compact_and_go_on(agent, server, "The shop has a cart.")
    say(rewound, "Take another way.")
    assert "The shop has a cart." not in server.seen[-1].text
    assert "no longer applies" in lcs("log").stdout


def test_a_compaction_holds_or_is_told_of_when_the_last_answer_is_not_sent_back(agent, server):
    at_work(agent)
    lcs("compact")
    agent.read(300)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text or "no longer applies" in lcs("log").stdout


def compact_in_opencode(agent):
    """opencode asks under another system prompt, and then sends the reply as the answer to a question of its own."""
    system = "You are a context summarization agent."
    asking = Agent(agent.url, system=system, headers=agent.headers, tools=None)
    summary = CHAT.text_in_stream(asking.ask(f"<conversation>\n{agent.messages}\n</conversation>").content)
    agent.messages = [user("What did we do so far?"), assistant(summary)]


def test_opencodes_compact_twice_leaves_one_handover_without_a_removed_pin(proxy, server):
    agent = at_work(Agent(proxy.url, headers=SESSION).as_("opencode"))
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


@pytest.mark.parametrize("way", ["dropped", "shortened"])
def test_a_custom_call_that_loses_its_input_has_an_empty_string(proxy, server, way):
    patch = f"*** Begin Patch\n*** Add File: a.py\n{filler(1500 if way == 'dropped' else 9000)}\n*** End Patch"

    class CustomCalls(type(RESPONSES)):
        """codex gives `apply_patch` its input as a plain string."""

        def from_chat(self, chat):
            body = super().from_chat(chat)
            _, call, result, *_ = body["input"]
            del call["arguments"]
            call.update(type="custom_tool_call", input=patch)
            result.update(type="custom_tool_call_output")
            return body

    def answer_by_size(handler, seen):
        return handler.send_json(200, RESPONSES.whole(Say("Fine, so far."), len(seen.raw) // 3, 0))

    server.intercept, server.engine.routes = answer_by_size, {"/props"}
    agent = Agent(proxy.url, CustomCalls(), tools=tools_of("codex"), stream=False).add_user("Write it.")
    agent.add_calls(("apply_patch", {}, "Success. Updated the following files:\nA a.py")).send()
    while way == "dropped" and not status()["compactions"]:
        agent.add_calls(("exec_command", {"cmd": "cat b.py"}, filler(600))).send()

    [call] = [item for item in server.seen[-1].body["input"] if item["type"] == "custom_tool_call"]
    assert call["input"] == "", json.dumps(call)[:200]


def test_a_message_that_is_taken_back_after_a_compaction_leaves_no_trace(agent, server):
    agent.add_user("Go.").add_explanation(1500).add_explanation(1500).explain(300)
    ask_to_compact()
    agent.ask("Delete the old tables.")
    assert server.of_kind("summary")
    agent.messages[-1]["content"] = "Keep the old tables."
    agent.send()
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert "Delete" not in server.seen[-1].text
