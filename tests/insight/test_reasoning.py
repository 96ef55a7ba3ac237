"""What `lcs context` and `lcs why` say of a model's reasoning."""

import json
import secrets

import pytest

from lab.agent import prose
from lab.apis import Say
from lab.product import lcs


def parts():
    return json.loads(lcs("context", "--json").stdout)["parts"]


def think_and_call(agent, server, steps, *, sends_reasoning_back=True):
    agent.add_user("Go.")
    for step in range(steps):
        call = (f"call_{secrets.token_hex(12)}", "read", {"path": f"file{step}"})
        thought = prose(500, f"thought{step}")
        server.script.append(Say(calls=[call], thought=thought, length=len(server.engine.tokenize(thought)) + 10))
        agent.send()
        parts()  # lets the proxy finish the turn
        agent.add_results(f"Text {step}.")
        if not sends_reasoning_back:
            del agent.messages[-2]["reasoning_content"]
    agent.send()


@pytest.mark.parametrize("drops_old_reasoning", [True, False])
def test_reasoning_has_a_row_of_its_own_while_the_template_prints_it(agent, server, drops_old_reasoning):
    server.engine.drops_old_reasoning = drops_old_reasoning
    think_and_call(agent, server, 3)
    assert parts()["reasoning"] > 1400
    assert parts()["reply"] < 150
    assert "K  reasoning" in lcs("context").stdout
    agent.ask("Next.")
    assert ("reasoning" in parts()) != drops_old_reasoning
    assert "reasoning back" not in lcs("why").stdout


def test_the_newest_replys_reasoning_counts_too(agent, server):
    server.script.append(Say("Yes.", thought=prose(500), length=500))
    agent.ask("Go.")
    assert parts()["reasoning"] > 480


@pytest.mark.parametrize(
    ("profile", "remedy"),
    [("pi", "requiresThinkingAsText"), ("opencode", "openai-compatible"), ("cline", "no setting")],
)
def test_why_names_an_agent_that_does_not_send_reasoning_back(agent, server, profile, remedy):
    think_and_call(agent.as_(profile), server, 3, sends_reasoning_back=False)
    said = lcs("why").stdout
    assert "does not send the model's reasoning back: in 3 turns up to turn 4" in said
    assert remedy in said


def test_missing_reasoning_is_no_finding_where_the_template_would_drop_it(agent, server):
    server.script.append(Say("Yes.", thought=prose(500), length=500))
    agent.ask("Go.")
    parts()
    agent.add_user("Next.")
    del agent.messages[-2]["reasoning_content"]
    agent.send()
    assert "reasoning back" not in lcs("why").stdout
