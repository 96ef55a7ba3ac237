"""The meter: what it counts, and what it leaves unknown."""

import pytest

from lab.agent import Agent
from lab.apis import event
from lab.product import status


def answering(server, **fields):
    chunk = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], **fields}
    server.intercept = lambda handler, _: handler.send_events([event(chunk), b"data: [DONE]\n\n"])


def test_without_a_cached_field_the_cache_is_unknown(proxy, server):
    answering(server, usage={"prompt_tokens": 100, "completion_tokens": 5})
    agent = Agent(proxy.url)
    agent.ask("Go.")
    agent.read(10)
    assert status()["cache_read"] is None
    assert status()["cache_hit"] is None
    assert status()["line"] == "↑200 ↓10 R? CH? 1.3%/8.2k (auto)  tiny"


@pytest.mark.parametrize(
    "usage", [None, "many", {"prompt_tokens": -1}, {"prompt_tokens": 1e400}, {"prompt_tokens": 2**70}]
)
def test_without_usage_nothing_is_claimed(proxy, server, usage):
    answering(server, usage=usage)
    Agent(proxy.url).ask("Go.")
    assert status()["line"] == "↑? ↓? R? CH? ?/8.2k (auto)  tiny"


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({"reasoning_effort": "high"}, "high"),
        ({"reasoning": {"effort": "low"}}, "low"),
        ({"chat_template_kwargs": {"enable_thinking": False}}, "off"),
        ({"chat_template_kwargs": {"enable_thinking": True}}, None),
    ],
)
def test_the_thinking_level_is_the_one_that_the_request_states(proxy, options, level):
    Agent(proxy.url, **options).ask("Go.")
    assert status()["thinking"] == level


def test_nothing_is_counted_while_bytes_prove_it_small(agent, server):
    agent.ask("Go.")
    for _ in range(8):
        agent.read(500)
    assert set(server.other) - {("GET", "/slots")} == {("GET", "/props")}  # idle work looks at the slots


def test_a_server_that_cannot_count_gets_an_estimate_so_labelled(agent, server, proxy):
    server.engine.routes = {"/props"}
    agent.ask("Go.")
    for _ in range(20):
        agent.read(700)
    assert server.refused == []
    assert proxy.saying("Compacted the history from an estimated")
    assert 0.7 < max(turn.prompt for turn in server.of_kind("turn")) / 8192 < 0.82
