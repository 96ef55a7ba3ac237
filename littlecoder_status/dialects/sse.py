"""Server-sent events. Split on bytes: text splitters also break at U+2028, which JSON may hold."""

import json
import re
from typing import Any

COMMENT = b": waiting\n\n"
_EVENT_END = re.compile(rb"\n\r?\n")
_LONGEST_END = 3


class Splitter:
    """A buffer that cuts a stream into whole events, without losing or changing a byte."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        searched = max(len(self.rest) - _LONGEST_END + 1, 0)
        self.rest += chunk
        events, start = [], 0
        for end in [found.end() for found in _EVENT_END.finditer(self.rest, searched)]:
            events.append(bytes(self.rest[start:end]))
            start = end
        del self.rest[:start]
        return events


def data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))


def encode(data: dict[str, Any], name: str | None = None) -> bytes:
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n").encode()


def encode_by_type(events: list[dict[str, Any]]) -> bytes:
    return b"".join(encode(event, event["type"]) for event in events)


def value_of(event: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data_of(event))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
