"""Limits on a request's size, values and depth."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from lab.agent import Agent, client
from lab.apis import CHAT, events_in
from littlecoder_status.proxy import limits


def test_a_body_over_512_mb_is_refused_before_it_is_read(proxy):
    with socket.create_connection(("127.0.0.1", urlsplit(proxy.url).port)) as connection:
        connection.sendall(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 536870913\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert client().post(f"{proxy.url}/tokenize", content=(b" " * 2**20 for _ in range(65))).status_code == 413


def test_a_history_near_the_limit_gets_one_warning(agent, proxy, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_TEXT", 10_000)
    agent.add_user("Go.").read(2000)
    agent.read(10)
    [warning] = proxy.saying("near lcs's limits")
    assert "start a new session" in warning


@pytest.mark.parametrize("value", [b"{},", b'"",', b"1,", b'"\\\\",'])
def test_too_many_values_are_refused_before_they_are_parsed(proxy, value):
    answer = client().post(proxy.url + CHAT.path, content=b'{"messages": [' + value * 1_100_000 + b"]}")
    assert answer.status_code == 413
    assert "a million JSON values" in answer.json()["error"]["message"]


def test_commas_in_a_text_are_no_values(agent):
    assert events_in(agent.add_user("Go.").add_calls(("read", {}, '",{' * 600_000)).send().content)


@pytest.mark.parametrize(("depth", "code"), [(200, 200), (201, 400)])
def test_the_limit_of_nesting(proxy, depth, code):
    nested = json.loads("[" * (depth - 1) + "]" * (depth - 1))
    Agent(proxy.url, nested=nested).ask("Go.", expect=code)
