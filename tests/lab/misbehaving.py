"""Replies that go wrong, as local models write them."""

import secrets

from .apis import Say

PLAN = "The cause is in parse(), which drops the last field. "
SENTENCE = "Wait, let me check that once more to be sure. "
LOOP = SENTENCE * 600


def a_call(name="read", thought="", text="", **arguments):
    return Say(text, [(f"call_{secrets.token_hex(12)}", name, arguments or {"path": "a.py"})], thought)


def reasoning_loop():
    return Say(thought=PLAN + LOOP)


def text_loop():
    return Say(PLAN + LOOP)


def call_loop(name="edit"):
    return a_call(name, thought=PLAN, path="a.py", content=LOOP)


def only_reasoning():
    return Say(thought=PLAN)


WRITTEN_CALL = '<tool_call>\n{"name": "read", "arguments": {"path": "a.py"}}\n</tool_call>'
RUNAWAYS = {"reasoning": reasoning_loop, "text": text_loop, "call": call_loop}
STALLS = {
    "empty": Say,
    "reasoning alone": only_reasoning,
    "call in the reasoning": lambda: Say(thought=PLAN + WRITTEN_CALL),
    "call in the text": lambda: Say(PLAN + WRITTEN_CALL),
    "colon": lambda: Say("Now let me write the function:"),
}


def assert_one_end(api, stream):
    """Check that a stream is one reply with one beginning and one end."""
    marks = {
        "chat": [b'"finish_reason": "', b"[DONE]", b'"role"'],
        "messages": [b"event: message_start", b"event: message_delta", b"event: message_stop"],
        "responses": [b"event: response.created", b"event: response.completed"],
    }
    assert [stream.count(mark) for mark in marks[api.name]] == [1] * len(marks[api.name])
    assert stream.count(b"event: content_block_start") == stream.count(b"event: content_block_stop")
    assert stream.count(b"event: response.output_item.added") == stream.count(b"event: response.output_item.done")
    assert stream.count(b"event: response.content_part.added") <= 1
