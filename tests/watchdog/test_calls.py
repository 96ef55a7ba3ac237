"""What is read from a call's arguments, and which commands are still running."""

import json

import pytest

from lab.neutral import exchange, history_of, user
from littlecoder_status.watchdog.handover.unfinished import still_running
from littlecoder_status.watchdog.history.steps import steps_of
from littlecoder_status.watchdog.messages import Call
from littlecoder_status.watchdog.profiles import CAUTIOUS
from littlecoder_status.watchdog.transcript.calls import command_of, file_uses


def call(name, **arguments):
    return Call("1", name, json.dumps(arguments))


def running(messages, profile):
    history = history_of([user("Go."), *messages], profile)
    return still_running(list(steps_of(history, 0, len(history.messages))), history)


def test_a_command_is_taken_out_of_the_shell_that_runs_it():
    assert command_of(call("shell", command=["bash", "-lc", "pytest -q"]), CAUTIOUS) == "pytest -q"


@pytest.mark.parametrize(("lines", "use"), [({}, "read"), ({"offset": 40}, "partly read")])
def test_a_read_of_some_lines_is_a_partial_one(lines, use):
    assert [file.use for file in file_uses(call("read", path="a.py", **lines), CAUTIOUS)] == [use]


def test_a_command_runs_until_the_agent_reports_its_end():
    started = exchange("Bash", {"command": "make"}, "Command running in background with ID: b7")
    notice = user("<task-notification><task-id>b7</task-id></task-notification>")
    assert running(started, "Claude Code")
    assert not running([*started, notice], "Claude Code")


@pytest.mark.parametrize(("result", "runs_on"), [("Still at it.", True), ("<exit_code>0</exit_code>", False)])
def test_a_poll_ends_a_command_only_if_it_shows_the_end(result, runs_on):
    started = exchange("Bash", {"command": "make"}, "Command running in background with ID: b7")
    assert bool(running([*started, *exchange("BashOutput", {"bash_id": "b7"}, result)], "Claude Code")) == runs_on
