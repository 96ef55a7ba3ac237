"""A task ends when its work does: after "continue" and a compaction, the model knows what it was doing."""

import pytest

from lab.agent import filler
from lab.apis import CHAT, Say
from lab.misbehaving import a_call, text_loop
from lab.product import ask_to_compact, status
from littlecoder_status.watchdog import prompts

TASK = "The invoice total is a cent too low for some orders. Find out why, and fix it."
CAUSE = "The cause: round_money() in money.py rounds half to even. Plan: use ROUND_HALF_UP there, then fix tax.py."
TESTS = "python3 -m unittest tests.test_money"
NUDGES = [
    "continue",
    "Mach weiter.",
    "продолжай",
    "继续",
    "続けてください",
    "Continue from where you left off.",
    "Bitte mach da weiter, wo du aufgehört hast.",
    "Продолжай работу там, где ты остановился.",
]


def find_the_cause(agent):
    agent.as_("pi").add_user(TASK)
    for name in ("invoice", "money", "tax"):
        agent.add_calls(("read", {"path": f"{name}.py"}, filler(1200, name)), thought=f"I should look at {name}.py.")
    agent.add_calls(("bash", {"command": TESTS}, "FAILED (failures=1)\n\nCommand exited with code 1"))
    agent.messages[-2]["content"] = CAUSE
    agent.add_calls(("read", {"path": "tests/test_money.py"}, filler(1200, "test")), thought="Let me see the test.")


def stalls(agent, server):
    server.script.append(Say("I will now change the rounding."))
    agent.send()
    agent.add_reply()


def stalls_at_a_colon(agent, server):
    server.script += [Say("Now the fix:"), Say("Here it is:")]
    agent.send()
    agent.add_reply()


def is_stopped_in_a_call(agent, server):
    server.script.append(a_call())
    agent.send()
    agent.add_reply()


def is_stopped_in_its_text(agent, server):
    agent.send()
    agent.messages.append(CHAT.message(Say("I will now cha")))


def is_ended_by_lcs(agent, server):
    server.script += [text_loop()] * 3
    agent.send()
    assert "[lcs ended this reply" in agent.reply.text
    agent.add_reply()


STOPS = [stalls, stalls_at_a_colon, is_stopped_in_a_call, is_stopped_in_its_text, is_ended_by_lcs]


def go_on_until_compacted(agent, server, nudge, method):
    """Return all that the model reads after the compaction."""
    assert not status()["compactions"]
    server.script.clear()
    agent.messages.append({"role": "user", "content": nudge})
    if method == "summary":
        ask_to_compact()
    agent.send()
    while not status()["compactions"]:
        agent.read(600)
    assert bool(server.of_kind("summary")) == (method == "summary")
    return server.seen[-1]


@pytest.mark.parametrize("method", ["auto", "summary"])
@pytest.mark.parametrize(
    ("stop", "nudge"),
    [
        *((stalls, nudge) for nudge in NUDGES),
        *((stop, nudge) for stop in STOPS[1:] for nudge in ("continue", "Continue from where you left off.")),
    ],
)
def test_the_task_its_cause_and_its_tests_outlast_a_nudge(agent, server, stop, nudge, method):
    find_the_cause(agent)
    stop(agent, server)
    seen = go_on_until_compacted(agent, server, nudge, method)
    assert CAUSE in seen.text
    assert TESTS in seen.raw.decode()
    assert "[lcs" not in seen.text
    is_in_view = any(message["content"] == TASK for message in seen.messages)
    assert is_in_view or prompts.THE_TASK_BEFORE.format(messages=f'"{TASK}"') in seen.text


def test_the_same_longer_nudge_again_does_not_become_the_task(agent, server):
    nudge = "Continue from where you left off."
    find_the_cause(agent)
    stalls(agent, server)
    agent.messages.append({"role": "user", "content": nudge})
    stalls(agent, server)
    seen = go_on_until_compacted(agent, server, nudge, "summary")
    assert CAUSE in seen.text
    assert prompts.THE_TASK_BEFORE.format(messages=f'"{TASK}"') in seen.text


def test_a_message_that_names_new_work_is_not_taken_for_a_nudge(agent, server):
    find_the_cause(agent)
    stalls(agent, server)
    seen = go_on_until_compacted(agent, server, "Leave that, and move the server to port 8443.", "summary")
    assert prompts.THE_TASK_BEFORE.splitlines()[0] not in seen.text
