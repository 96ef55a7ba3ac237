"""Reading a body with large attachments without holding them several times over."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.agent import client
from littlecoder_status.proxy import attachments, limits

LONG = "Ab0+/" * 8000
STRINGS = [LONG, f"data:image/png;base64,{LONG}", f'say "{LONG}', f'{LONG}"', f"\\{LONG}", f"é{LONG}", "", '"', "\\"]


def split(raw, size=attachments.CHUNK_BYTES):
    async def chunks():
        for at in range(0, len(raw), size):
            yield raw[at : at + size]

    return asyncio.run(attachments.read_split(chunks()))


@given(values=st.lists(st.sampled_from(STRINGS), max_size=5), size=st.integers(500, 40_000), escapes=st.booleans())
def test_a_body_is_the_same_after_its_attachments_are_put_back(values, size, escapes):
    body = {"list": values, "object": dict(zip("abcde", values, strict=False))}
    parts = split(json.dumps(body, ensure_ascii=escapes).encode(), size)
    assert limits.parse(parts.text, parts.put_back) == body


def test_requests_share_an_image_that_they_both_have():
    first, second = (split(json.dumps({"n": "x" * n, "data": LONG}).encode()) for n in (1, 99))
    assert first.attachments[0] is second.attachments[0]
    assert len(second.text) < 200


@pytest.mark.parametrize("chunk", [b'"%s",' % LONG.encode(), b'"some text", ' * 3000], ids=["images", "text"])
def test_a_body_of_unknown_length_is_refused_at_the_limit(proxy, server, monkeypatch, chunk):
    monkeypatch.setattr(attachments, "LARGEST_BODY", 2_000_000 if LONG.encode() in chunk else 10**9)
    monkeypatch.setattr(attachments, "LARGEST_TEXT", 500_000)
    answer = client().post(f"{proxy.url}/v1/chat/completions", content=iter([b'{"messages": [', *[chunk] * 60]))
    assert answer.status_code == 413
    assert "start a new session" in answer.text
