"""Recognises a server's way of saying that a request does not fit."""

import re
from dataclasses import dataclass

_SAYS_OVERFLOW = re.compile(r"exceed_context_size_error|exceeds the available context size", re.IGNORECASE)
_TOKENS = re.compile(r'"n_prompt_tokens":\s*(\d+)')
_WINDOW = re.compile(r'"n_ctx":\s*(\d+)')


@dataclass(frozen=True)
class Overflow:
    tokens: int | None
    window: int | None


def read_overflow(error: str) -> Overflow | None:
    return Overflow(_figure(_TOKENS, error), _figure(_WINDOW, error)) if _SAYS_OVERFLOW.search(error) else None


def _figure(pattern: re.Pattern[str], error: str) -> int | None:
    found = pattern.search(error)
    return int(found[found.lastindex or 0]) or None if found else None
