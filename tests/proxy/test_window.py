"""The window's size: where it comes from, and what an overflow proves about it."""

import pytest

from lab.agent import Agent, filler
from lab.product import Proxy, status


def test_the_window_follows_a_server_that_restarts_smaller(agent, server):
    agent.ask("Go.")
    for _ in range(8):
        agent.read(700)
    server.engine.window = 4096
    agent.read(50)
    assert status()["n_ctx"] == 4096
    assert server.refused == []
    assert status()["context_percent"] == (server.seen[-1].prompt + server.seen[-1].output) / 4096 * 100


def test_the_window_setting_overrides_the_probe(keep, server):
    Agent(keep(Proxy(server.url, LITTLE_CODER_CONTEXT_WINDOW="4000")).url).ask("Go.")
    assert status()["n_ctx"] == 4000
    assert status()["n_ctx_source"] == "LITTLE_CODER_CONTEXT_WINDOW"


def test_an_overflow_that_only_the_server_sees_is_rescued(keep, server, api):
    server.engine.routes.clear()
    agent = Agent(keep(Proxy(server.url)).url, api)
    agent.ask("Go.")
    assert "/~33k" in status()["line"]
    for _ in range(12):
        agent.read(1500)
    assert len(server.refused) == 1
    assert status()["n_ctx"] == 8192
    assert status()["n_ctx_source"] == "the server's overflow error"


@pytest.mark.parametrize("is_llamacpp", [True, False])
def test_an_error_that_proves_nothing_cuts_nothing(keep, server, api, is_llamacpp):
    if not is_llamacpp:
        server.engine.routes.clear()
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_CONTEXT_WINDOW="8192")).url, api)
    full = {"error": {"message": "Context size has been exceeded."}}
    server.intercept = lambda handler, _: handler.send_json(500, full)
    agent.add_user("Go.").read(2000, expect=500)
    server.intercept = lambda *_: False
    agent.send()
    assert server.seen[-1].messages == api.as_chat(agent.body)["messages"]


def test_the_smallest_window_works(keep, server):
    server.engine.window = 512
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_CONTEXT_WINDOW="512")).url, system="Be brief.", tools=None)
    for n in range(12):
        agent.add_user(f"Question {n}. {filler(60 if n % 4 else 700)}", after=filler(40, "answer")).send()
        assert f"Question {n}." in server.seen[-1].text
    assert server.refused == []
