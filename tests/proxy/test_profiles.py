"""The profile is chosen from a request's tools, and `lcs context` names it."""

import json

import pytest

from lab.agent import TOOLS, filler, tool, tools_of
from lab.product import lcs


def chosen_for(agent, tools):
    agent.options["tools"] = tools
    agent.ask("Go.")
    return json.loads(lcs("context", "--json").stdout)["profile"]


@pytest.mark.parametrize("profile", TOOLS)
def test_an_agent_is_known_with_more_and_with_fewer_tools(agent, profile):
    assert chosen_for(agent, tools_of(profile)) == profile
    assert chosen_for(agent, tools_of(profile)[:2]) == profile
    if len(tools_of(profile)) > 1:
        assert chosen_for(agent, [*tools_of(profile), tool("mcp__db__read", "path"), tool("fetch", "url")]) == profile


@pytest.mark.every_api
def test_each_api_gives_the_tools_parameters(agent):
    chosen_for(agent, tools_of("opencode"))
    assert "lcs reads it with the profile opencode." in lcs("context").stdout


def test_roos_finished_tasks_fold_and_its_current_task_is_never_lost(agent, server):
    agent.as_("Roo Code").ask("<user_message>\nDo task 0.\n</user_message>")
    for task in range(1, 7):
        agent.add_explanation(1500).send()
        follow_up = f"<user_message>\nDo task {task}.\n</user_message>"
        agent.add_calls(("attempt_completion", {"result": f"Task {task - 1} is done."}, follow_up)).send()
        assert server.seen[-1].messages[-1]["content"] == follow_up
        assert server.seen[-1].messages[-2]["tool_calls"]
    handover = server.seen[-1].messages[1]["content"]
    assert "Do task 1." in handover
    assert "Task 0 is done." in handover
    assert "<user_message>" not in handover
    for _ in range(10):
        agent.explain(1000)
        assert "Do task 6." in server.seen[-1].text
    assert "<user_message>" not in server.seen[-1].text


def test_little_coders_nudges_are_not_kept_as_the_users_words(agent, server):
    task = f"Port the parser.\n{filler(300, 'rule')}"
    agent.as_("pi").ask(task)
    agent.add_user("[thinking budget exceeded] Please commit to an implementation now.", after="Let me think.").send()
    agent.add_user('background job "tests" (job1) — exited 1\ncommand: pytest', after="It runs.").send()
    for _ in range(10):
        agent.explain(1000)
    handover = server.seen[-1].messages[1]["content"]
    assert handover != task
    assert task in handover
    assert "thinking budget" not in server.seen[-1].text
    assert "background job" not in server.seen[-1].text
