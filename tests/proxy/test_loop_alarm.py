import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.misbehaving import a_call
from lab.product import LCS, Proxy, ask_to_compact, conversations, lcs, status, totals

ALARM = "This call has given you the same result"


def repeat(agent, server, times, result="1 failed"):
    for _ in range(times):
        server.script.append(Say(calls=[("call_1", "bash", {"command": "pytest"})]))
        agent.add_calls(("bash", {"command": "pytest"}, result)).send()


def stuck(agent, server, result="1 failed"):
    """Have the model run its tests for as long as it is let. Return how often the agent ran them."""
    server.reply = lambda seen: a_call("bash", command="pytest") if seen.kind == "turn" else server.summary
    agent.as_("pi").ask("Fix it.")
    rounds = 0
    while agent.reply.calls and rounds < 40:
        rounds += 1
        agent.add_results(result).send()
    del server.reply
    return rounds


@pytest.mark.every_api
@pytest.mark.parametrize("streams", [True, False])
def test_the_model_is_told_then_loses_the_repeats_and_at_last_its_turn(agent, server, streams):
    agent.options["stream"] = streams
    assert stuck(agent, server) == 20
    turns = server.of_kind("turn")
    assert [turn.text.count(ALARM) for turn in turns[:8]] == [0, 0, 0, 1, 1, 1, 1, 1]
    assert all(later.cached >= earlier.prompt - 1 for earlier, later in pairwise(turns[1:8]))
    assert [turn.text.count("1 failed") for turn in turns[7:]] == [7, 2, 3, 4, 5, 6, 7, 2, 3, 4, 5, 6, 7]
    assert "the repeats are no longer shown" in turns[8].messages[-1]["content"]
    assert agent.reply.text.startswith("[lcs ended this turn")
    assert "stuck in a loop" in status()["line"]
    assert server.refused == []

    agent.ask("Try pip install first.")
    assert "the harness ended your turn" in server.seen[-1].text
    assert "[lcs" not in server.seen[-1].text
    assert len(conversations()) == 1
    assert totals() == server.totals()


def test_the_loop_goes_before_any_work_is_summarised(agent, server):
    agent.as_("pi").add_user("Look around.").add_explanation(2500).send()
    assert stuck(agent, server, filler(900)) == 20
    assert server.of_kind("summary") == []
    assert "f1 1 " in server.seen[-1].text


def test_a_loop_that_ends_is_logged_with_its_cost(agent, server):
    agent.as_("pi").ask("Fix it.")
    repeat(agent, server, 6)
    assert "· loop: same result 6 times" in status()["line"]
    agent.read(10)
    assert "loop" not in status()["line"]
    assert "The loop ended after 6 rounds. Since the alarm, the server spent" in lcs("log").stdout


def test_the_alarm_is_the_same_after_a_restart_and_a_retry(keep, agent, proxy, server):
    agent.as_("pi").ask("Fix it.")
    repeat(agent, server, 3)
    told = server.seen[-1].messages
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    agent.send()
    assert server.seen[-1].messages == told
    assert lcs("log").stdout.count(" loop ") == 1


def test_a_result_that_is_cut_keeps_its_alarm(agent, server):
    agent.as_("pi").ask("Fix it.")
    repeat(agent, server, 3, filler(9000))
    assert "Only the first" in server.seen[-1].messages[-1]["content"]
    assert ALARM in server.seen[-1].messages[-1]["content"]


def test_the_model_is_told_again_once_a_compaction_has_hidden_the_alarm(agent, server):
    agent.as_("pi").ask("Fix it.")
    repeat(agent, server, 5, filler(700))
    ask_to_compact()
    repeat(agent, server, 2, filler(700))
    assert server.seen[-1].text.count("That is the end of the result.") == 1
    assert f"{ALARM} 3 times" not in server.seen[-1].text


def test_it_can_be_switched_off(keep, server):
    proxy = keep(Proxy(server.url, LITTLE_CODER_NO_LOOP_ALARM="1"))
    repeat(Agent(proxy.url).as_("pi").add_user("Fix it."), server, 4)
    assert ALARM not in server.seen[-1].text
    assert not proxy.saying("same result")


def test_a_headless_run_names_the_loop_at_its_end(server):
    script = """
import os; from lab.agent import Agent
agent = Agent(os.environ["OPENAI_BASE_URL"][:-3]).as_("pi").add_user("Go.")
for _ in range(7): agent.add_calls(("bash", {"command": "pytest"}, "1 failed")).send()"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    command = [LCS, "run", "--upstream", server.url, "--", sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True)
    assert "lcs: 1 loop alarm." in done.stderr
    assert "the same result 3 times from pytest." in done.stderr
