"""A reply that repeats itself is stopped, and the model gets on with its task."""

import threading

import pytest

from lab.agent import Agent, prose
from lab.apis import Say, text_of
from lab.misbehaving import LOOP, PLAN, RUNAWAYS, SENTENCE, a_call, assert_one_end, call_loop, reasoning_loop, text_loop
from lab.product import Proxy, eventually, lcs, status
from lab.stories import at_three_quarters
from littlecoder_status.watchdog import prompts

every_runaway = pytest.mark.parametrize("runaway", RUNAWAYS.values(), ids=RUNAWAYS)


@pytest.mark.every_api
@every_runaway
@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("continues", [True, False])
def test_the_model_acts_after_a_runaway_and_reads_a_clean_reply(agent, server, api, runaway, streams, continues):
    server.engine.continues = continues
    agent.options["stream"] = streams
    server.script += [runaway(), call := a_call()]
    response = agent.ask("Go.")
    assert agent.reply.calls_in_json == call.calls_in_json
    if streams:
        assert_one_end(api, response.content)
    else:
        assert agent.reply.text.count(SENTENCE) + agent.reply.thought.count(SENTENCE) <= 3
    assert bool(server.seen[-1].begun.characters) == (continues and runaway is not call_loop)

    agent.add_results("The file.").send()
    read = server.seen[-1].raw.decode()
    assert read.count(SENTENCE) <= 3
    assert "[lcs" not in read
    assert (PLAN.strip() in read) == (continues and runaway is not call_loop)
    assert server.seen[-1].cached >= server.seen[-2].prompt - 3
    assert lcs("log").stdout.count("repeated itself") == 1
    assert server.refused == []


@pytest.mark.every_api
@pytest.mark.parametrize(("runaway", "most_tokens"), [(reasoning_loop, 1100), (text_loop, 1100), (call_loop, 2100)])
def test_the_server_is_stopped(agent, server, runaway, most_tokens):
    server.seconds_per_delta = 0.002
    server.script += [runaway(), a_call()]
    agent.ask("Go.")
    first = server.of_kind("turn")[0]
    assert first.ended.wait(30)
    assert first.was_stopped
    assert first.output < 10 * most_tokens  # the server can be some way ahead of a busy machine
    assert agent.reply.characters < 4 * most_tokens


@pytest.mark.every_api
@every_runaway
def test_a_runaway_that_nothing_cures_is_ended_and_named(agent, server, api, runaway):
    server.reply = lambda seen: runaway()
    assert_one_end(api, agent.ask("Go.").content)
    assert (agent.reply.calls, agent.reply.stops_short) == ([], False)
    assert "[lcs ended this reply: the model" in agent.reply.text
    assert len(server.of_kind("turn")) == (2 if runaway is call_loop else 3)
    why = lcs("why").stdout
    assert "Turn 1: lcs ended the reply" in why
    assert "Nothing is wrong" not in why
    assert "larger window" not in why
    assert "repeated itself" in status()["line"]

    del server.reply
    agent.ask("continue")
    assert "[lcs" not in server.seen[-1].raw.decode()
    assert server.seen[-1].raw.decode().count(SENTENCE) <= 3
    assert "repeated itself" not in status()["line"]
    assert server.refused == []


@every_runaway
def test_a_runaway_in_a_full_window_is_no_reason_to_compact(proxy, server, api, runaway):
    agent = at_three_quarters(proxy, api)
    say = runaway()
    say.length = len(LOOP) // 2  # so that the end of the window comes before the watch is sure
    server.script.append(say)
    server.intercept = lambda _, seen: server.of_kind("turn")[-2].was_cut and server.script.clear()
    agent.send()
    agent.ask("Thanks.")
    assert status()["compactions"] == 0


def test_a_second_try_gets_chance_and_a_hint_that_stays(agent, server):
    agent.options |= {"temperature": 0, "seed": 7}
    server.script += [call_loop(), a_call()]
    agent.ask("Go.")
    second = server.seen[-1]
    assert second.body["temperature"] > 0.5
    assert "seed" not in second.body
    assert text_of(second.messages[-1]["content"]) == f"Go.\n\n{prompts.CALL_REPEATED}"
    agent.add_results("The file.").send()
    assert server.seen[-1].messages[:2] == second.messages
    assert server.seen[-1].body["temperature"] == 0


def test_what_a_second_try_writes_again_and_ends_is_meant(agent, server):
    write = a_call("edit", path="a.txt", content=SENTENCE * 160)
    server.script += [write, write]
    agent.ask("Go.")
    assert agent.reply.calls_in_json == write.calls_in_json


def test_an_agent_that_acts_on_text_never_gets_the_command_that_looped(proxy, server):
    agent = Agent(proxy.url, tools=None).add_user("Go.").add_user("Output.", after="```bash\nls\n```")
    server.reply = lambda seen: Say(f"Next.\n```bash\necho {LOOP}")
    agent.send()
    assert agent.reply.text.startswith("Next.")
    assert "```" not in agent.reply.text


def test_json_that_runs_away_is_an_error(agent, server):
    agent.options["response_format"] = {"type": "json_object"}
    server.reply = lambda seen: Say(f'{{"text": "{LOOP}')
    assert '"error"' in agent.ask("Go.").text
    assert agent.reply.text == ""


def test_a_server_that_refuses_to_continue_is_asked_again_and_that_is_remembered(agent, server):
    server.intercept = lambda handler, seen: seen.begun.characters and handler.send_json(400, {"error": "no prefill"})
    server.script += [reasoning_loop(), Say("First."), reasoning_loop(), Say("Second.")]
    agent.ask("Go.")
    agent.ask("More.")
    assert agent.reply.text == "Second."
    assert sum(bool(seen.begun.characters) for seen in server.seen) == 1


def test_the_agent_gets_no_second_thought(agent, server):
    server.engine.continues = False
    server.script += [reasoning_loop(), a_call(thought="A fresh thought.")]
    agent.ask("Go.")
    assert "A fresh thought." not in agent.reply.thought
    agent.add_results("The file.").send()
    assert server.seen[-1].messages[-2]["reasoning_content"] == "A fresh thought."


def test_the_clean_reply_outlasts_the_proxy_and_an_agent_that_drops_reasoning(keep, agent, server, proxy):
    server.script += [Say(PLAN + LOOP, thought="Hm."), Say("So it is fixed.")]
    agent.ask("Go.")
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    del agent.add_user("Thanks.").messages[-2]["reasoning_content"]
    agent.send()
    assert server.seen[-1].text.count(SENTENCE) <= 3
    assert "So it is fixed." in server.seen[-1].text


def test_the_line_tells_of_a_rescue_while_it_happens(agent, server):
    seen_on_the_line = threading.Event()

    def wait_for_the_line(handler, seen):
        def events():
            first, *others = seen.api.stream(seen.body, Say("Done."), 1, 1)
            yield first
            eventually(lambda: "reasoning repeated itself; continuing" in status()["line"])
            seen_on_the_line.set()
            yield from others

        return seen.begun.characters and handler.send_events(events())

    server.intercept = wait_for_the_line
    server.script.append(reasoning_loop())
    agent.ask("Go.")
    assert seen_on_the_line.is_set()


def test_why_gives_each_rescue_and_the_sampling_if_they_are_frequent(agent, server):
    agent.options["temperature"] = 0
    for number in range(3):
        assert "often" not in lcs("why", expect=None).stdout
        server.script += [reasoning_loop(), Say(f"Answer {number}.")]
        agent.ask(f"Question {number}.")
    why = lcs("why").stdout
    assert why.count("repeated itself. lcs") == 3
    assert "The agent sends temperature 0." in why
    assert "It stepped in on 3 replies. About" in why
    assert "saved" not in why


@pytest.mark.every_api
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["| id | name | state |", "| - | - | - |", *(f"| {n} | user{n} | active |" for n in range(90))]),
        "\n".join(["[" + ", ".join("0" * 19) + "],"] * 19),
        "\n\n".join(f"def test_add_{n}():\n    assert add({n}, 1) == {n + 1}" for n in range(80)),
        "Let me try again.\n".join([prose(500, "code")] * 3),
    ],
    ids=["table", "board", "tests", "drafts"],
)
def test_what_repeats_for_a_reason_passes_unchanged(agent, server, text):
    say = a_call("edit", path="a.py", content=text)
    say.thought, say.text = (text, "") if text.startswith("code") else ("", text)
    server.script.append(say)
    agent.ask("Go.")
    assert (agent.reply.thought, agent.reply.text, agent.reply.calls) == (say.thought, say.text, say.calls_in_json)
    assert len(server.of_kind("turn")) == 1


def test_one_variable_switches_the_watch_off(keep, server):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_NO_REPLY_WATCH="1")).url)
    server.script += [Say(SENTENCE * 300), Say(thought=PLAN)]
    agent.ask("Go.")
    assert agent.reply.text == SENTENCE * 300
    agent.ask("More.")
    assert len(server.of_kind("turn")) == 2
