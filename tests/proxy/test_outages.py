"""A server that has worked and then goes away is waited for."""

import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from lab.agent import Agent, prose
from lab.apis import Say, unfinished_stream
from lab.llama import free_port
from lab.misbehaving import a_call, assert_one_end
from lab.product import Proxy, ask_to_compact, eventually, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn
from littlecoder_status.conversation import outage
from littlecoder_status.proxy import downstream

pytestmark = pytest.mark.outage
LOADING = {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}}


def is_waiting():
    return "waiting for the server" in status()["line"]


@pytest.mark.every_api
@pytest.mark.parametrize("needs_a_summary", [False, True])
def test_a_request_waits_for_a_restart_and_fits_the_new_window(keep, agent, server, api, monkeypatch, needs_a_summary):
    monkeypatch.setattr(downstream, "PATIENT_SECONDS", 0.05)
    agent.add_user("Go.").add_reads(2000).read(2000)
    if needs_a_summary:
        ask_to_compact()
    server.close()
    with ThreadPoolExecutor() as pool:
        response = pool.submit(agent.read, 10)
        eventually(is_waiting)
        restarted = keep(Scripted(StandIn(4096), server.server_port))
        assert_one_end(api, response.result().content)
    assert agent.reply.text == "All done."
    assert restarted.refused == []
    assert status()["n_ctx"] == 4096
    assert "The server was away for" in lcs("log").stdout


def test_a_server_that_is_loading_is_waited_for(agent, server):
    agent.ask("Go.")
    server.intercept = lambda handler, _: len(server.seen) < 4 and handler.send_json(503, LOADING)
    agent.ask("More.")
    assert agent.reply.text == "All done."


@pytest.mark.every_api
@pytest.mark.parametrize("continues", [True, False])
@pytest.mark.parametrize("closes_in_good_order", [False, True])
def test_a_stream_that_breaks_off_is_continued_or_asked_for_again(agent, server, api, continues, closes_in_good_order):
    server.engine.continues = continues
    whole = a_call(text=prose(100), thought="So.")
    half = Say(whole.text[:200], thought="So.")

    def break_off_once(handler, seen):
        events = unfinished_stream(api, seen.body, half)
        return len(server.seen) == 1 and handler.send_events(events, end=closes_in_good_order)

    server.intercept = break_off_once
    server.script.append(whole)
    assert_one_end(api, agent.ask("Go.").content)
    assert agent.reply.calls == whole.calls_in_json
    assert agent.reply.text == whole.text if continues else agent.reply.text.endswith(f"again.]\n\n{whole.text}")


def test_a_request_that_keeps_bringing_the_server_down_is_ended(agent, server, monkeypatch):
    monkeypatch.setattr(outage, "POLL_SECONDS", 0.01)
    server.intercept = lambda handler, seen: handler.send_events(
        unfinished_stream(seen.api, seen.body, Say("Half")), end=False
    )
    agent.ask("Go.")
    assert "[lcs ended this reply: the server broke off" in agent.reply.text
    assert len(server.of_kind("turn")) == 4


def test_a_server_that_stays_away_fails_the_request_and_the_next_at_once(agent, server, monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE_SECONDS", 0.6)
    agent.ask("Go.")
    server.close()
    assert "lcs waited" in agent.ask("More.", expect=502).text
    assert "lcs waited" not in agent.send(expect=502).text


def test_a_server_that_never_worked_fails_at_once(keep):
    assert "waited" not in Agent(keep(Proxy(f"127.0.0.1:{free_port()}")).url).ask("Go.", expect=502).text


def test_esc_ends_the_wait(agent, proxy, server):
    agent.ask("Go.")
    server.close()
    body = agent.add_user("More.")._encoded
    with socket.create_connection(("127.0.0.1", urlsplit(proxy.url).port)) as connection:
        head = f"POST {agent.api.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        eventually(is_waiting)
    eventually(lambda: not is_waiting())


@pytest.mark.every_api
def test_half_a_reply_meets_the_smaller_window_of_a_server_that_crashed(agent, server, api):
    half = Say(prose(5000))

    def crash_once(handler, seen):
        if len(server.seen) > 1:
            return False
        server.engine.window = 4096
        return handler.send_events(unfinished_stream(api, seen.body, half), end=False)

    server.intercept = crash_once
    agent.add_user("Go.").add_reads(1000).add_reads(1000).read(200)
    assert agent.reply.text.endswith("starts again.]\n\nAll done.")
    assert len(server.refused) == 1
