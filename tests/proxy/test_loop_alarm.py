import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.product import LCS, Proxy, ask_to_compact, lcs, status

ALARM = "This call has given you the same result"


def repeat(agent, server, times, result="1 failed"):
    for _ in range(times):
        server.script.append(Say(calls=[("call_1", "bash", {"command": "pytest"})]))
        agent.add_calls(("bash", {"command": "pytest"}, result)).send()


@pytest.mark.every_api
def test_twelve_times_the_same_call_tells_the_model_once_and_the_user_again(agent, proxy, server):
    agent.as_("pi").ask("Fix it.")
    repeat(agent, server, 12)
    turns = server.of_kind("turn")
    assert [turn.text.count(ALARM) for turn in turns] == [0, 0, 0, *[1] * 10]
    assert turns[3].messages[-1]["content"].startswith(f"1 failed\n\n[That is the end of the result. {ALARM} 3 times")
    assert all(later.cached >= earlier.prompt - 1 for earlier, later in pairwise(turns[1:]))
    assert [said.partition(" times from pytest")[0][-2:] for said in proxy.saying("same result")] == [" 3", " 6", "12"]
    assert lcs("log").stdout.count("the same result") == 3
    assert "· loop: same result 12 times" in status()["line"]
    assert lcs("why").stdout.split("\n\n")[1].startswith("The model is in a loop")

    agent.read(10)
    assert "loop" not in status()["line"]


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
    repeat(agent, server, 6, filler(700))
    ask_to_compact()
    repeat(agent, server, 2, filler(700))
    assert server.seen[-1].text.count(ALARM) == 1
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
    assert "lcs: 2 loop alarms." in done.stderr
    assert "lcs: The loop goes on: the same result 6 times from pytest." in done.stderr
