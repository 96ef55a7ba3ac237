"""Helpers for the JSON values that all the APIs have."""

from collections.abc import Iterable
from typing import Any

from ..watchdog.messages import Message

Json = dict[str, Any]

# What reading JSON of an unexpected shape can raise.
MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError)


def count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def milliseconds(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < 2**40 else None


def string(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def without(body: Json, keys: Iterable[str]) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def split_prompt(total: Any, cached: Any) -> tuple[int | None, int | None]:
    """Return the fresh and the cached tokens, for the APIs whose input count includes the cached ones."""
    total, cached = count(total), count(cached)
    if total is None or cached is None or cached > total:
        return total, None
    return total - cached, cached


def text_in(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if "text" in part)


def media_in(content: Any) -> tuple[Any, ...]:
    return tuple(part for part in content if "text" not in part) if isinstance(content, list) else ()


def content_of(message: Message, original: Any = None, text_type: str = "text") -> Any:
    """Return a message's text and media, to take the place of the `original` content."""
    has_same_shape = text_in(original).count("\n") == message.text.count("\n") and media_in(original) == message.media
    if isinstance(original, list) and text_in(original) and has_same_shape:
        return _refilled(original, message.text)
    return [{"type": text_type, "text": message.text}, *message.media] if message.media else message.text


def _refilled(parts: list[Json], text: str) -> list[Json]:
    """Give each part as many lines as it had. Joining the parts would change the prompt, and lose the cache."""
    lines, refilled = text.split("\n"), []
    for part in parts:
        if "text" in part:
            length = part["text"].count("\n") + 1
            part, lines = part | {"text": "\n".join(lines[:length])}, lines[length:]
        refilled.append(part)
    return refilled
