"""What a user finds after a run that nobody watched."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lab.apis import Say
from lab.misbehaving import a_call
from lab.product import LCS, lcs
from littlecoder_status.agents import recipe_for

AGENT = """
import os, sys; from lab.agent import Agent
agent = Agent(os.environ["OPENAI_BASE_URL"][:-3])
agent.ask("Fix it.")
while agent.reply.calls: agent.add_results("1 failed").send()
if "then-another" in sys.argv: agent.ask("Leave it.")"""
MOMENT = r"\w+ \d\d at \d\d:\d\d"


def run_headless(server, *arguments):
    def reply(seen):
        return Say("Left.") if "Leave it." in seen.text else a_call("bash", command="pytest")

    server.reply = reply
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    command = [LCS, "run", "--upstream", server.url, "--", sys.executable, "-c", AGENT, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def test_a_run_whose_last_turn_lcs_ended_says_so_and_has_its_own_exit_code(server):
    done = run_headless(server)
    assert done.returncode == 75
    assert "lcs: The work is not finished. lcs ended the last turn: the model was stuck in a loop" in done.stderr
    assert re.fullmatch(rf"lcs ended turn 21, on {MOMENT}: the model was stuck.*", lcs("why").stdout.splitlines()[1])


def test_a_run_that_went_on_afterwards_has_the_agents_code(server):
    done = run_headless(server, "then-another")
    assert done.returncode == 0
    assert "not finished" not in done.stderr


def test_a_loop_is_still_listed_long_after_with_its_time_and_cost(agent, server):
    server.reply = lambda seen: a_call("bash", command="pytest")
    agent.ask("Fix it.")
    for _ in range(5):
        agent.add_results("1 failed").send()
    assert "The model called a tool in turn 6" in lcs("why").stdout.splitlines()[1]
    del server.reply
    agent.add_results("1 failed").send()
    for number in range(25):
        agent.ask(f"Question {number}?")

    why = lcs("why").stdout
    assert why.splitlines()[1].startswith("The model ended its work in turn 32")
    assert re.search(rf"{MOMENT}, turn 4: Loop: the model got the same result 3 times from pytest", why)
    assert re.search(rf"{MOMENT}, turn 8: The loop ended after 6 rounds. Since the alarm, the server spent \d", why)
    assert "is in a loop" not in why

    page = lcs("report", "--output", "-").stdout
    assert "A loop of calls began" in page
    assert page.count('<rect class="incident"') == 2 * 2  # on both charts
    assert "pytest" not in page


@pytest.mark.parametrize(
    ("command", "resumed"),
    [
        (["pi", "--model", "q", "-p", "Do it."], ["--session", "ID", "--model", "q"]),
        (["little-coder", "--continue"], ["--session", "ID"]),
        (["pi", "--no-session"], []),
        (["opencode", "run", "--model=local/q", "Do it."], ["--continue", "--model=local/q"]),
        (["qwen", "-p", "Do it."], ["--continue"]),
        (["codex", "exec", "--oss", "Do it."], ["resume", "--last", "--include-non-interactive", "--oss"]),
        (["claude", "-p", "Do it."], ["--continue"]),
        (["mini"], []),
    ],
)
def test_the_command_that_resumes_keeps_the_model_and_not_the_task(command, resumed):
    assert recipe_for(command[0])(command[1:], {}).arguments_to_resume("ID") == resumed
