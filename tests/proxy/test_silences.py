"""The agent gets a sign of life in every silence, in a form that it counts."""

import threading

import pytest

from lab.apis import Say, events_in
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
    assert api.text_in_stream(received) == "Let me write it."
    assert len({event["id"] for event in events_in(received) if "id" in event}) <= 1
    assert SIGNS[api.name] not in received.rstrip().rpartition(b"\n\n")[2]
