"""A reply that stops before the model has acted or answered goes on."""

import pytest

from lab.apis import Say
from lab.misbehaving import PLAN, STALLS, WRITTEN_CALL, a_call, assert_one_end, only_reasoning
from lab.product import lcs, totals


@pytest.mark.every_api
@pytest.mark.parametrize("stall", STALLS.values(), ids=STALLS)
@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("continues", [True, False])
def test_the_model_acts_after_a_stall(agent, server, api, stall, streams, continues):
    server.engine.continues = continues
    agent.options["stream"] = streams
    server.script += [stall(), call := a_call()]
    response = agent.ask("Go.")
    assert agent.reply.calls_in_json == call.calls_in_json
    if streams:
        assert_one_end(api, response.content)
    assert bool(server.seen[-1].begun.characters) == (continues and stall is not Say)

    agent.add_results("The file.").send()
    assert not any(words in server.seen[-1].raw.decode() for words in ("[lcs", "<tool_call>"))
    assert server.seen[-1].cached >= server.seen[-2].prompt - 3
    assert totals() == server.totals()
    assert server.refused == []


@pytest.mark.every_api
def test_reasoning_that_is_continued_stays_as_it_was_and_costs_nothing(agent, server):
    server.script += [only_reasoning(), Say("Fixed.")]
    agent.ask("Go.")
    assert (agent.reply.thought, agent.reply.text) == (PLAN, "Fixed.")
    assert "in vain" not in lcs("log").stdout


@pytest.mark.parametrize("text", ["These are the options:", f"It would look like this: {WRITTEN_CALL}"])
def test_what_the_model_ends_with_twice_is_its_answer(agent, server, text):
    server.engine.continues = False
    server.reply = lambda seen: Say(text)
    agent.ask("Go.")
    assert agent.reply.text.endswith(text)
    assert len(server.of_kind("turn")) == 2


@pytest.mark.every_api
@pytest.mark.parametrize("stall", [Say, only_reasoning])
def test_a_stall_that_nothing_cures_is_ended_and_named(agent, server, api, stall):
    server.reply = lambda seen: stall()
    assert_one_end(api, agent.ask("Go.").content)
    assert agent.reply.text.startswith("[lcs ended this reply")
    assert len(server.of_kind("turn")) <= 3
    assert "lcs ended the reply" in lcs("why").stdout


def test_a_reply_that_the_agents_own_limit_cut_is_left_to_the_agent(agent, server):
    agent.options["max_tokens"] = 10
    server.script.append(Say(thought=PLAN * 2, length=30))
    agent.ask("Go.")
    assert agent.reply.stops_short
    assert len(server.of_kind("turn")) == 1


def test_a_colon_is_an_answer_where_no_call_could_follow(agent, server):
    agent.options["tool_choice"] = "none"
    server.script.append(Say("The options:"))
    agent.ask("Go.")
    assert len(server.of_kind("turn")) == 1
