"""Estimates tokens for a server that cannot count: with tiktoken if its vocabulary is on disk, else by bytes."""

import base64
import functools
from pathlib import Path

import httpx
import tiktoken

VOCABULARY_URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
# Words, short numbers, punctuation and spaces. Runs are bounded, as merging takes quadratic time in their length.
_WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}{1,64}|\p{N}{1,3}| ?[^\s\p{L}\p{N}]{1,64}|\s{1,64}"


def _encoding(vocabulary: bytes) -> tiktoken.Encoding:
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, vocabulary.splitlines())}
    if len(set(ranks.values())) < len(ranks) or any(bytes([byte]) not in ranks for byte in range(256)):
        raise ValueError("not a byte-level vocabulary")
    return tiktoken.Encoding("estimate", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={})


def fetch(path: Path) -> None:
    """Download the vocabulary. Raise httpx.HTTPError, OSError, or ValueError if what came is none."""
    vocabulary = httpx.get(VOCABULARY_URL, timeout=30).raise_for_status().content
    _encoding(vocabulary)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    partial.write_bytes(vocabulary)
    partial.replace(path)


@functools.cache
def _load(path: Path) -> tiktoken.Encoding:
    return _encoding(path.read_bytes())


def load(path: Path) -> tiktoken.Encoding | None:
    try:
        return _load(path)
    except (OSError, ValueError):
        return None
