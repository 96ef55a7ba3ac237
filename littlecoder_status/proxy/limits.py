"""The limits on a request's body, past which parsing it would take all the time or memory."""

import json
from collections.abc import Callable
from typing import Any

from ..dialects.values import Json
from ..upstream import Refusal

LARGEST_BODY = 512 * 1024 * 1024
LARGEST_TEXT = 64 * 1024 * 1024
"""The limit for all that is not an attachment."""
MOST_VALUES = 1_000_000
DEEPEST_NESTING = 200
NEAR = 0.75

_CONTAINERS = {dict, list}
_REMEDY = "The agent sends its whole history with every request, so start a new session in it."


class TooLarge(Refusal):
    status = 413

    def __init__(self, limit: str = "64 MB of text, or 512 MB with images") -> None:
        super().__init__(f"The request is over lcs's limit of {limit}. {_REMEDY}")


def check_size(raw: bytes, with_attachments: int = 0) -> str | None:
    """Return a warning if the body is near a limit. Raise TooLarge if it has too many values to parse."""
    values = _count_values(raw) if len(raw) > MOST_VALUES * NEAR else 0
    if values > MOST_VALUES:
        raise TooLarge("a million JSON values")
    if len(raw) > LARGEST_TEXT * NEAR or with_attachments > LARGEST_BODY * NEAR or values > MOST_VALUES * NEAR:
        return f"The history is near lcs's limits: 64 MB of text, 512 MB in all, a million JSON values. {_REMEDY}"
    return None


def parse(raw: bytes, object_hook: Callable[[Json], Any] | None = None) -> Json:
    """Parse a body that has passed `check_size`, or raise Refusal."""
    too_deep = Refusal(
        f"The request's JSON nests too deep: lcs's limit is {DEEPEST_NESTING} levels. Send a flatter one."
    )
    try:
        body = json.loads(raw, object_hook=object_hook)
    except ValueError as error:
        raise Refusal(f"The request is not JSON ({error}). Send one JSON object.") from None
    except RecursionError:
        raise too_deep from None
    if not isinstance(body, dict):
        raise Refusal("The request is JSON, but not an object. Send one JSON object.")
    if _nests_too_deep(body):
        raise too_deep
    return body


def _count_values(raw: bytes) -> int:
    """Count JSON values without parsing: each follows a comma or an opening bracket, outside any string."""
    if (at_most := _separators(raw)) <= MOST_VALUES * NEAR:
        return at_most
    unescaped = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    if (keys_and_strings := unescaped.count(b'"') // 2) > 2 * MOST_VALUES:
        return keys_and_strings
    return _separators(b"".join(unescaped.split(b'"')[::2]))


def _separators(raw: bytes) -> int:
    return raw.count(b",") + raw.count(b"[") + raw.count(b"{")


def _nests_too_deep(body: Json) -> bool:
    level: list[Any] = [body]
    for _ in range(DEEPEST_NESTING):
        inner = []
        for container in level:
            for value in container.values() if type(container) is dict else container:
                if type(value) in _CONTAINERS:
                    inner.append(value)
        if not (level := inner):
            return False
    return True
