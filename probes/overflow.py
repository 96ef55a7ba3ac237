"""Recognises a server's way of saying that a request does not fit."""

import re
from dataclasses import dataclass

_SAYS_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size|context size has been exceeded"  # llama.cpp
    r"|maximum (?:context|model) length|context length is only|max_tokens must be at least 1, got -"  # vLLM
    r"|tokens to keep from the initial prompt|trying to keep the first|cannot truncate prompt"  # LM Studio
    r"|longer than the context length|context_length_exceeded|prompt is too long",  # Ollama, and gateways
    re.IGNORECASE,
)
# Ollama and LM Studio quote llama.cpp's JSON inside their own. vLLM's "at least N" is no count.
_TOKENS = re.compile(
    r"n_prompt_tokens\W+(\d+)|(?:contains|has) (\d+) input tokens|(\d+) in the messages|input length \((\d+)"
    r"|prompt \(length (\d+)|keep the first (\d+)|n_keep\W+(\d+)",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"n_ctx\W+(\d+)|(?:context|model) length (?:is |of |only |\()+(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Overflow:
    tokens: int | None
    window: int | None


def read_overflow(error: str) -> Overflow | None:
    return Overflow(_figure(_TOKENS, error), _figure(_WINDOW, error)) if _SAYS_OVERFLOW.search(error) else None


def _figure(pattern: re.Pattern[str], error: str) -> int | None:
    found = pattern.search(error)
    return int(found[found.lastindex or 0]) or None if found else None
