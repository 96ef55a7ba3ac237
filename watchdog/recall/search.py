"""Finds the passages of the hidden history that best match some words."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..messages import byte_length

LONGEST_LINE = 240
OVERLAP = 40
MOST_TERMS = 24
MOST_PASSAGES = 6
# What a term counts for if it is not in the line itself.
IN_A_NEIGHBOUR = 0.4
IN_THE_SOURCE = 0.6

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese, Korean
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_ENDING = re.compile(r"(?<=[a-z]{4})(?:ing|ed|e?s)\Z")
_FILLER = re.compile(
    r"an?|the|of|to|in|on|at|by|as|for|from|with|and|or|not|is|are|was|were|be|do(?:es)?|did|ha(?:s|ve|d)|its?|i|you|we"
    r"|me|my|your|that|this|there|what|which|who|when|where|why|how|many|much|can|could|should|would|now|please"
)


@dataclass(frozen=True)
class Source:
    """One hidden text."""

    name: str
    lines: list[str]
    age: int
    """How many turns ago it came."""

    @classmethod
    def of(cls, name: str, text: str, age: int) -> "Source":
        return cls(name, [part for line in text.splitlines() for part in _wrapped(line)], age)


@dataclass(frozen=True)
class Match:
    """A line that matches a query. `source` and `line` are indexes."""

    score: float
    source: int
    line: int


_Location = tuple[int, int]
"""The index of a source, and that of a line in it."""


def _wrapped(line: str) -> Iterator[str]:
    """Split a long line into parts. They overlap, so that every word is whole in one of them."""
    if not line.strip():
        return
    end = max(len(line.rstrip()) - OVERLAP, 1)
    for start in range(0, end, LONGEST_LINE - OVERLAP):
        yield line[start : start + LONGEST_LINE]


def terms_of(query: str) -> list[re.Pattern[str]]:
    """Return a pattern for each term of the query.

    `whimbrel_port` is two terms. A script without spaces is searched by pairs of characters.
    """
    words = []
    for found in _WORD.finditer(query.casefold()):
        run = found[1] or ""
        words += [run[at : at + 2] for at in range(len(run) - 1)] or [found[0]]
    telling = [word for word in words if not _FILLER.fullmatch(word)] or words
    patterns = []
    for word in list(dict.fromkeys(telling))[:MOST_TERMS]:
        is_short = word.isascii() and word.isalpha() and len(word) < 4  # it would be found inside other words
        patterns.append(re.compile(rf"(?<![a-z]){word}" if is_short else _ENDING.sub("", word)))
    return patterns


def matches(query: str, sources: list[Source]) -> list[Match]:
    """Return the matching lines, best first, and newest first among equals. A rare term counts for more."""
    lines = {(number, at): line.casefold() for number, one in enumerate(sources) for at, line in enumerate(one.lines)}
    scores: dict[_Location, float] = {}
    matching: set[_Location] = set()
    for term in terms_of(query):
        hits = [location for location, line in lines.items() if term.search(line)]
        named = [number for number, source in enumerate(sources) if term.search(source.name.casefold())]
        rarity = math.log(1 + len(lines) / max(len(hits) + len(named), 1))
        for location, weight in _weights(hits, named, sources).items():
            scores[location] = scores.get(location, 0) + weight * rarity
            if weight >= IN_THE_SOURCE:
                matching.add(location)
    found = [Match(scores[location], *location) for location in matching]
    return sorted(found, key=lambda match: (-match.score, -match.source, match.line))


def _weights(hits: list[_Location], named: list[int], sources: list[Source]) -> dict[_Location, float]:
    """Return what one term counts for in each line. `named` are the sources that have the term in their name."""
    weights = {}
    for source, at in hits:
        weights[source, at - 1] = weights[source, at + 1] = IN_A_NEIGHBOUR
    for source in named:
        for at in range(len(sources[source].lines)):
            weights[source, at] = IN_THE_SOURCE
    return weights | dict.fromkeys(hits, 1.0)


def passages(found: list[Match], sources: list[Source], max_bytes: int, around: int) -> str:
    """Write the best matches with `around` lines on either side, each under the name of its source."""
    chosen: dict[int, set[int]] = {}
    count = 0
    for match in found:
        lines = sources[match.source].lines
        taken = chosen.get(match.source, set())
        if count == MOST_PASSAGES or match.score < found[0].score / 2:
            break
        if match.line in taken:
            continue
        nearby = set(range(max(match.line - around, 0), min(match.line + around + 1, len(lines))))
        for wanted in (nearby, {match.line}):
            trial = chosen | {match.source: taken | wanted}
            if byte_length(_written(trial, sources)) <= max_bytes:
                chosen = trial
                break
        count += 1
    return _written(chosen, sources)


def _written(chosen: dict[int, set[int]], sources: list[Source]) -> str:
    written = []
    for number, indexes in chosen.items():
        name = sources[number].name
        age = sources[number].age
        written.append(f"From {name}, {age} {'turn' if age == 1 else 'turns'} ago:")
        for at in sorted(indexes):
            if at != min(indexes) and at - 1 not in indexes:
                written.append("…")
            written.append(sources[number].lines[at])
    return "\n".join(written)
