"""Keep-alives: the agent gets one in every silence, in a form that it counts."""

import json
import threading
import time

import pytest

from lab.apis import Say, events_in
from lab.product import ask_to_compact
from littlecoder_status.proxy import downstream

SIGNS = {
    "chat": b'"delta": {}, "finish_reason": null',
    "messages": b"event: ping",
    "responses": b"response.in_progress",
}


@pytest.mark.every_api
@pytest.mark.parametrize("meanwhile", [b"", b": keepalive 5/9\n\n"], ids=["silent", "only comments"])
def test_a_server_that_falls_silent_in_mid_reply(agent, server, api, monkeypatch, meanwhile):
    def buffering(seen):
        events = api.stream({}, Say("Let me write it.", [("call_1", "edit", {"path": "a.py"})]), 10, 0)
        yield events[0]
        while not is_alive.wait(0.005):
            yield from filter(None, [meanwhile])
        yield from events[1:]

    monkeypatch.setattr(downstream, "PATIENT_SECONDS", 0.05)
    is_alive = threading.Event()
    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_events(buffering(seen))
    received = b""
    with agent.add_user("Go.").open() as answer:
        for chunk in answer.iter_bytes():
            received += chunk
            if received.count(SIGNS[api.name]) >= 2:
                is_alive.set()
    assert api.reply_in_stream(received).text == "Let me write it."
    assert len({event["id"] for event in events_in(received) if "id" in event}) <= 1
    assert SIGNS[api.name] not in received.rstrip().rpartition(b"\n\n")[2]


def test_a_stream_that_waits_for_a_summary_has_one_role_and_one_id(agent, server, monkeypatch):
    monkeypatch.setattr(downstream, "HURRIED_SECONDS", 0.01)
    server.intercept = lambda _, seen: seen.kind == "summary" and time.sleep(0.1)
    agent.add_user("Go.").add_reads(900).read(900)
    ask_to_compact()
    chunks = [json.loads(line[6:]) for line in agent.read(10).text.splitlines() if line.startswith("data: {")]
    roles = [choice["delta"].get("role") for chunk in chunks for choice in chunk["choices"]]
    assert roles == ["assistant"] + [None] * (len(roles) - 1)
    assert len({chunk["id"] for chunk in chunks}) == 1
