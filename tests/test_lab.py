"""The lab itself: other tests can be believed only if its agent and its server behave as real ones do."""

import pytest

from lab.agent import Agent, filler
from lab.apis import Say, events_in

pytestmark = pytest.mark.every_api

CALLS = [("call_a", "read", '{"path": "a.py"}'), ("call_b", "edit", '{"path":  "b.py", "text": "字"}')]
LONG = filler(20_000)


@pytest.fixture
def agent(server, api):
    """Return an agent that talks to the server with no lcs in between."""
    return Agent(server.url, api).add_user("Go.")


@pytest.mark.parametrize(
    "reply",
    [
        Say(),
        Say(thought="Only a thought."),
        Say("Let me look.", CALLS, "Two files matter."),
        Say(calls=[("call_a", "write", '{"path": "a.py", "text": "unfini')], stops_short=True),
    ],
    ids=["nothing", "reasoning alone", "every part", "cut off"],
)
def test_the_agent_assembles_what_the_server_streams(agent, server, reply):
    server.script.append(reply)
    agent.send()
    assert agent.reply == reply


@pytest.mark.parametrize("stream", [True, False])
def test_the_agent_sends_back_what_it_received(agent, server, stream):
    agent.options["stream"] = stream
    server.script.extend([Say("Let me look.", CALLS[:1], "One file matters."), Say("It is empty.")])
    agent.send()
    agent.add_results("").send()
    agent.ask("Thanks.")
    _, _, step, result, answer, _ = server.seen[-1].messages
    assert (step["reasoning_content"], step["content"]) == ("One file matters.", "Let me look.")
    assert [(call["id"], *call["function"].values()) for call in step["tool_calls"]] == CALLS[:1]
    assert (result["tool_call_id"], answer["content"]) == ("call_a", "It is empty.")


@pytest.mark.parametrize(
    "reply",
    [Say(thought=LONG), Say(LONG), Say(calls=[("c", "write", {"text": LONG})])],
    ids=["thought", "text", "call"],
)
def test_the_server_stops_writing_when_the_client_hangs_up(agent, server, api, reply):
    server.script.append(reply)
    server.seconds_per_delta = 0.002
    received = b""
    with agent.open() as response:
        for chunk in response.iter_bytes():
            received += chunk
            if len(events_in(received)) > 10:
                break
    [seen] = server.seen
    assert seen.ended.wait(30)
    assert seen.was_stopped
    assert 0 < api.reply_in_stream(received).characters <= seen.written.characters < reply.characters
    assert 0 < seen.output < reply.tokens
