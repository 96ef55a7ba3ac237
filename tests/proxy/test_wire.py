"""The wire: what lcs does not edit passes through as it came, and what is foreign is refused."""

import json
import socket
import threading
from urllib.parse import urlsplit

import pytest

from lab.agent import Agent, client
from lab.apis import CHAT, event, reply_in
from lab.llama import free_port
from lab.product import Proxy, ask_to_compact, eventually, status
from lab.scripted import Scripted
from lab.stand_in import StandIn
from lab.stories import ready_to_compact
from littlecoder_status.conversation import draft, respond
from littlecoder_status.conversation.prompt import fit, prepare
from littlecoder_status.conversation.reply import record


def test_an_unedited_request_and_its_answer_keep_their_bytes(proxy, server):
    chunks = [
        b": hello\r\n\r\n",
        event({"choices": [{"delta": {"content": "a\u2028b"}}]}),
        b"data: {oops\n\n",
        b"data: [DONE]",
    ]
    server.intercept = lambda handler, _: handler.send_events(chunks)
    raw = b'\xef\xbb\xbf{ "stream":true,"messages": [{"role":"user","content":"whole \\ud83d\\ude00"}], "x": 1.50 }'
    answer = client().post(f"{proxy.url}/v1/chat/completions?a=%2F", content=raw, headers={"x-mine": "1"})
    assert server.seen[0].raw.startswith(raw[:-1] + b', "stream_options"')
    assert server.seen[0].headers["x-mine"] == "1"
    assert answer.content == b"".join(chunks)
    assert proxy.said == []


def test_a_stream_is_relayed_as_it_arrives(agent, server):
    arrived = threading.Event()

    def slowly():
        yield event({"n": 1})
        yield event({"n": 2 if arrived.wait(30) else "held back"})

    server.intercept = lambda handler, _: handler.send_events(slowly())
    with agent.add_user("Go.").open() as answer:
        chunks = answer.iter_bytes()
        assert next(chunks) == event({"n": 1})
        arrived.set()
        assert b"".join(chunks) == event({"n": 2})


@pytest.mark.parametrize("first_bytes", [False, True])
def test_a_client_that_leaves_cancels_its_upstream_request(agent, server, proxy, first_bytes):
    cancelled = []

    def wait(handler, _):
        if first_bytes:
            handler.send_events([event({"n": 1})], end=False)
        cancelled.append(handler.hung_up())
        return True

    server.intercept = wait
    body = json.dumps(agent.add_user("Go.").body)
    with socket.create_connection(("127.0.0.1", urlsplit(proxy.url).port)) as connection:
        head = f"POST {agent.api.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        eventually(lambda: connection.recv(1) if first_bytes else server.seen)
    assert eventually(lambda: cancelled) == [True]


def test_other_paths_pass_through(proxy, server):
    server.routes["/v1/models"] = {"data": []}
    assert client().get(f"{proxy.url}/v1/models?x=a%20b").json() == {"data": []}
    assert client().post(f"{proxy.url}/tokenize", json={"content": "a b"}).json() == {"tokens": [0, 0]}
    assert client().delete(f"{proxy.url}//elsewhere.example/").status_code == 404
    assert server.other[0] == ("GET", "/v1/models?x=a%20b")


def test_redirects_are_passed_on_and_not_followed(agent, server):
    server.intercept = lambda handler, _: handler.send_json(307, {}, Location=f"{server.url}/moved")
    assert agent.ask("Go.", expect=307).headers["location"].endswith("/moved")
    assert ("POST", "/moved") not in server.other


def test_it_may_start_before_the_server(keep, api):
    port = free_port()
    agent = Agent(keep(Proxy(f"127.0.0.1:{port}")).url, api)
    assert f"http://127.0.0.1:{port}" in agent.ask("Go.", expect=502).json()["error"]["message"]
    assert client().get(f"{agent.url}/props").status_code == 502
    keep(Scripted(StandIn(4096), port))
    agent.send()
    assert status()["n_ctx"] == 4096


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "evil.example"}, 403),
        ({"Host": "127.0.0.1.evil.example:80"}, 403),
        ({"Host": "[bad"}, 403),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://vscode-app"}, 403),
        ({"Origin": "vscode-file://vscode-app"}, 200),
        ({"Host": "LocalHost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
    ],
)
def test_a_foreign_host_or_origin_is_refused(proxy, server, headers, expected):
    assert client().get(f"{proxy.url}/props", headers=headers).status_code == expected
    assert bool(server.other) == (expected == 200)


@pytest.mark.parametrize(
    ("module", "name"), [(respond, "identify"), (fit, "most_tokens"), (record, "_record_the_response")]
)
@pytest.mark.own_fault
def test_a_fault_of_our_own_is_said_and_the_request_forwarded(proxy, server, state, monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_, **__: 1 / 0)
    assert reply_in(CHAT, Agent(proxy.url).ask("Go.")).text == "All done."
    assert proxy.saying("lcs failed (ZeroDivisionError")
    assert "Traceback" in (state / "lcs.log").read_text("utf-8")


@pytest.mark.parametrize(("module", "name"), [(prepare, "window_of"), (draft, "mend"), (prepare, "tell_of_mends")])
@pytest.mark.own_fault
def test_after_a_fault_of_our_own_the_compacted_history_goes_out(agent, server, monkeypatch, module, name):
    ready_to_compact(agent)
    ask_to_compact()
    agent.ask("Next.")
    monkeypatch.setattr(module, name, lambda *_, **__: 1 / 0)
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
