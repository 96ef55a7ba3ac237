"""Recognises a server's way of saying that a request does not fit."""

import re
from dataclasses import dataclass

_SAYS_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size"  # llama.cpp
    r"|maximum (?:context|model) length|context length is only|max_tokens must be at least 1, got -"  # vLLM
    r"|tokens to keep from the initial prompt|trying to keep the first|cannot truncate prompt"  # LM Studio
    r"|(?:longer than|not fit in(?:to)?|exceed(?:s|ed)?) [\w' ]{0,20}context (?:length|window)"  # and Ollama, SGLang
    r"|exceeds the maximum allowed length|context_length_exceeded|(?:prompt|input) (?:is )?too long",
    re.IGNORECASE,
)
# llama.cpp says this when its slots' shared cache is full, and LM Studio when the request is too large.
_MAY_MEAN_OVERFLOW = re.compile(r"context size has been exceeded", re.IGNORECASE)
# Ollama and LM Studio quote llama.cpp's JSON inside their own. vLLM's "at least N" is no count.
_TOKENS = re.compile(
    r"n_prompt_tokens\W+(\d+)|(?:contains|has) (\d+) (?:input )?tokens|(\d+) (?:in the messages|tokens from the input)"
    r"|input (?:length )?\((\d+)|prompt \(length (\d+)|keep the first (\d+)|n_keep\W+(\d+)|too long: (\d+)",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"n_ctx\W+(\d+)|(?:context|model|allowed) length (?:is |of |only |supports |\()+(\d+)|tokens > (\d+) maximum"
    r"|context window of (\d+)",
    re.IGNORECASE,
)
_EXCESS = re.compile(r"length by (\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Overflow:
    tokens: int | None = None
    window: int | None = None
    excess: int = 0
    """The number of tokens by which the request is too large. Some servers report only this."""
    is_certain: bool = True


def read_overflow(error: str) -> Overflow | None:
    if _SAYS_OVERFLOW.search(error):
        return Overflow(_figure(_TOKENS, error), _figure(_WINDOW, error), _figure(_EXCESS, error) or 0)
    return Overflow(is_certain=False) if _MAY_MEAN_OVERFLOW.search(error) else None


def _figure(pattern: re.Pattern[str], error: str) -> int | None:
    found = pattern.search(error)
    digits = found[found.lastindex or 0] if found else ""
    return int(digits) if 0 < len(digits) < 10 and int(digits) else None
