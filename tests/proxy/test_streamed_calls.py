"""Calls are told apart in a stream, however the server spreads them over its deltas."""

import pytest

from lab.apis import event
from littlecoder_status.dialects import CHAT, MESSAGES
from littlecoder_status.watchdog.messages import Call

TWO_CALLS = [Call("a", "read", '{"path": "a"}'), Call("b", "edit", '{"path": "b"}')]
START, END_A, END_B = '{"path": ', '"a"}', '"b"}'


@pytest.mark.parametrize(
    "deltas",
    [
        [(0, "a", "read", START), (1, "b", "edit", START), (0, None, None, END_A), (1, None, None, END_B)],
        [(0, "a", "read", START), (0, None, "read", END_A), (1, "b", "edit", START), (1, "b", "edit", END_B)],
        [(0, "a", "read", START), (0, None, None, END_A), (0, "b", "edit", START), (0, None, None, END_B)],
        [(None, "a", "read", START), (None, "a", "read", END_A), (None, "b", "edit", START + END_B)],
    ],
    ids=["interleaved", "names repeated", "one index", "no index"],
)
def test_chat_completions(deltas):
    reader = CHAT.reader()
    for index, id, name, arguments in deltas:
        call = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
        reader.feed(event({"choices": [{"delta": {"tool_calls": [call]}}]}))
    assert reader.reply.calls == TWO_CALLS


def test_interleaved_blocks_of_the_messages_api():
    reader = MESSAGES.reader()
    for index, call in enumerate(TWO_CALLS):
        block = {"type": "tool_use", "id": call.id, "name": call.name}
        reader.feed(event({"type": "content_block_start", "index": index, "content_block": block}))
    for index, text in [(0, START), (1, START), (0, END_A), (1, END_B)]:
        delta = {"type": "input_json_delta", "partial_json": text}
        reader.feed(event({"type": "content_block_delta", "index": index, "delta": delta}))
    assert reader.reply.calls == TWO_CALLS
