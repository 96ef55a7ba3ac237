"""How each dialect writes a reply whose reasoning is removed or shortened."""

import copy
import json
from dataclasses import replace

import pytest

from lab.agent import Agent, filler
from lab.apis import CHAT, MESSAGES, RESPONSES
from littlecoder_status.dialects import dialect_for

THOUGHT = "I wonder."
ENCRYPTED_DETAIL = {"type": "reasoning.encrypted", "data": "xyz"}


def one_step(api, thought=THOUGHT, text=None):
    agent = Agent("", api).add_user("Go.")
    agent.counts_calls = True
    agent.add_reads(10, thought=thought).messages[1]["content"] = text
    return agent.body


def rewritten(api, body, reasoning="", **changes):
    dialect, before = dialect_for(api.path), copy.deepcopy(body)
    user, reply, result = dialect.read(body).messages
    assert reply.reasoning in (THOUGHT, "")
    written = dialect.write(body, [user, replace(reply, reasoning=reasoning, edited=True, **changes), result])
    assert body == before  # a second attempt starts from it again
    assert dialect.read(written).messages[1].reasoning == reasoning
    return written


@pytest.mark.every_api
def test_the_shortening_reaches_the_server_and_stays(agent, server):
    agent.add_user("Go.")
    for number in range(4):
        agent.read(40, thought=filler(1500, f"thought{number}"))
    agent.read(40)
    compacted, following = server.seen[-2:]
    assert [number for number in range(4) if f"thought{number} 1 " in following.raw.decode()] == [3]
    assert all(filler(1500, f"thought{number}").splitlines()[-1] in following.raw.decode() for number in range(4))
    assert all(f"f{number} 1 " in following.text for number in range(1, 6))
    assert following.cached == compacted.prompt


@pytest.mark.every_api
@pytest.mark.parametrize("text", ["", "I will read it."])
def test_a_reply_without_its_reasoning_is_as_if_it_never_had_any(api, text):
    expected = one_step(api, thought="", text=text)
    if api is CHAT:
        expected["messages"][2]["reasoning_content"] = ""
    assert rewritten(api, one_step(api, text=text)) == expected


@pytest.mark.every_api
@pytest.mark.parametrize("rest", ["", "I will read it."])
def test_a_thought_in_the_text_leaves_nothing_behind(api, rest):
    body = one_step(api, thought="", text=f"<think>\n{THOUGHT}\n</think>\n{rest}")
    assert rewritten(api, body, text=rest) == one_step(api, thought="", text=rest)


@pytest.mark.every_api
def test_shortened_reasoning_takes_the_place_of_the_whole(api):
    assert rewritten(api, one_step(api, text=""), "Hm.") == one_step(api, thought="Hm.", text="")


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ({"reasoning": THOUGHT}, {}),
        ({"reasoning_text": THOUGHT}, {}),
        ({"thinking": THOUGHT}, {}),
        ({"reasoning_content": THOUGHT, "reasoning": THOUGHT}, {"reasoning_content": ""}),
        ({"reasoning_details": [{"type": "reasoning.text", "text": part} for part in ("I ", "wonder.")]}, {}),
        ({"thinking_blocks": [{"type": "thinking", "thinking": THOUGHT, "signature": "s"}]}, {}),
        (
            {"reasoning": THOUGHT, "reasoning_details": [{"text": THOUGHT}, ENCRYPTED_DETAIL]},
            {"reasoning_details": [ENCRYPTED_DETAIL]},
        ),
        (
            {"reasoning": THOUGHT, "thinking": True, "reasoning_details": [7], "thinking_blocks": None},
            {"thinking": True, "reasoning_details": [7], "thinking_blocks": None},
        ),
    ],
)
def test_chat_loses_every_copy_of_the_reasoning(fields, left):
    body = one_step(CHAT, thought="", text="")
    bare = body["messages"][2]
    body["messages"][2] = bare | fields
    assert rewritten(CHAT, body)["messages"][2] == bare | left
    assert "wonder" not in json.dumps(rewritten(CHAT, body, "Hm."))


def test_messages_keeps_redacted_thinking():
    body = one_step(MESSAGES)
    blocks = body["messages"][1]["content"]
    blocks.insert(1, {"type": "redacted_thinking", "data": "xyz"})
    assert rewritten(MESSAGES, body)["messages"][1]["content"] == blocks[1:]


@pytest.mark.parametrize("thought", ["", THOUGHT])
@pytest.mark.parametrize(
    "unreadable", [{"summary": [{"type": "summary_text", "text": "In short."}]}, {"encrypted_content": "xyz"}]
)
def test_responses_keeps_reasoning_that_is_only_a_summary_or_encrypted(thought, unreadable):
    body, expected = one_step(RESPONSES, thought), one_step(RESPONSES, thought="")
    for request in (body, expected):
        request["input"].insert(1, {"type": "reasoning", "summary": [], "content": None} | unreadable)
    assert rewritten(RESPONSES, body) == expected


def test_responses_loses_readable_reasoning_together_with_its_encrypted_copy():
    body = one_step(RESPONSES)
    body["input"][1]["encrypted_content"] = "xyz"
    assert rewritten(RESPONSES, body) == one_step(RESPONSES, thought="")
