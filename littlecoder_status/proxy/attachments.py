"""Reads a large body so that each image in it is in memory only once, however many requests repeat it.

As the body arrives, each long string of base64 is taken out, and a small object is left in its place. The rest is
parsed as usual, and the strings are put back as values.
"""

import re
import secrets
from collections.abc import AsyncIterable
from typing import Any
from weakref import WeakValueDictionary

from ..dialects.values import Json
from .limits import LARGEST_BODY, LARGEST_TEXT, TooLarge

CHUNK_BYTES = 32 * 1024
"""A string that is longer than a chunk cannot lie inside one, so only the ends of chunks need a look."""
_BASE64 = re.compile(r"(?:data:[\w/+.-]{1,100};base64,)?[A-Za-z0-9+/=]+", re.ASCII)
_PLACEHOLDER = secrets.token_hex(8)


class _Attachment(str):
    """A string that can be referred to weakly."""


_in_memory: WeakValueDictionary[int, _Attachment] = WeakValueDictionary()


class SplitBody:
    """A request's body, with its attachments held apart."""

    def __init__(self, text: bytes, attachments: list[str] | None = None) -> None:
        self.text = text
        self.attachments = attachments or []
        self.size = len(text) + sum(map(len, self.attachments))

    def put_back(self, value: Json) -> Any:
        """Replace a placeholder by its attachment, as the `object_hook` for parsing the text."""
        return self.attachments[value[_PLACEHOLDER]] if _PLACEHOLDER in value else value


async def read_split(chunks: AsyncIterable[bytes]) -> SplitBody:
    """Read a body and take its attachments out. Raise TooLarge as soon as it passes a limit."""
    text = bytearray()
    attachments: list[str] = []
    size = 0
    opened = 0  # in `text`, just after its last quotation mark
    async for chunk in chunks:
        size += len(chunk)
        if size > LARGEST_BODY or len(text) + len(chunk) > LARGEST_TEXT:
            raise TooLarge
        before, quote, after = chunk.partition(b'"')
        text += before
        if not quote:
            continue
        if attachment := _attachment_at_the_end(text, opened):
            text[opened - 1 :] = b'{"%s": %d}' % (_PLACEHOLDER.encode(), len(attachments))
            attachments.append(attachment)
        else:
            text += quote
        text += after
        opened = text.rfind(b'"') + 1
    return SplitBody(bytes(text), attachments)


def _attachment_at_the_end(text: bytearray, start: int) -> str | None:
    """Return the text from `start` on if it is a long string of base64, and not the rest of another string."""
    if start < 2 or len(text) - start < CHUNK_BYTES or text[start - 2] == ord("\\"):
        return None
    string = text[start:].decode("latin-1")
    if (known := _in_memory.get(hash(string))) == string:
        return known
    if not _BASE64.fullmatch(string):
        return None
    attachment = _in_memory[hash(string)] = _Attachment(string)
    return attachment
