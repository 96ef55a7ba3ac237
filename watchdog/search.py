"""Finds the passages of the hidden history that best match some words."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .messages import byte_length

LONGEST_LINE = 240
MOST_TERMS = 24
MOST_PASSAGES = 6
# What a term counts for if it is not in the line itself.
IN_A_NEIGHBOUR, IN_THE_SOURCE = 0.4, 0.6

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
    """In turns."""

    @classmethod
    def of(cls, name: str, text: str, age: int) -> "Source":
        return cls(name, [piece for line in text.splitlines() for piece in _pieces(line)], age)


@dataclass(frozen=True)
class Match:
    score: float
    source: int
    line: int


def _pieces(line: str) -> Iterator[str]:
    """They overlap, so that no word is only to be found in halves."""
    for start in range(0, max(len(line.rstrip()) - 40, min(len(line.strip()), 1)), LONGEST_LINE - 40):
        yield line[start : start + LONGEST_LINE]


def terms_of(query: str) -> list[re.Pattern[str]]:
    """`whimbrel_port` is two terms. A script without spaces is searched by pairs of characters."""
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
    """Best first, and of equal ones the newest. A rare term counts for more."""
    folded = [[line.casefold() for line in source.lines] for source in sources]
    total = sum(map(len, folded))
    scores: dict[tuple[int, int], float] = {}
    matching: set[tuple[int, int]] = set()
    for term in terms_of(query):
        hits = [(n, at) for n, lines in enumerate(folded) for at, line in enumerate(lines) if term.search(line)]
        named = [n for n, source in enumerate(sources) if term.search(source.name.casefold())]
        shares = {(n, at + step): IN_A_NEIGHBOUR for n, at in hits for step in (-1, 1)}
        shares |= {(n, at): IN_THE_SOURCE for n in named for at in range(len(folded[n]))}
        shares |= dict.fromkeys(hits, 1.0)
        rarity = math.log(1 + total / max(len(hits) + len(named), 1))
        for place, share in shares.items():
            scores[place] = scores.get(place, 0) + share * rarity
        matching |= {place for place, share in shares.items() if share >= IN_THE_SOURCE}
    found = [Match(scores[place], *place) for place in matching]
    return sorted(found, key=lambda match: (-match.score, -match.source, match.line))


def passages(found: list[Match], sources: list[Source], max_bytes: int, around: int) -> str:
    """The best matches with `around` lines on either side, under the name of where each is from."""
    chosen: dict[int, set[int]] = {}
    count = 0
    for match in found:
        lines, taken = sources[match.source].lines, chosen.get(match.source, set())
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
        name, age = sources[number].name, sources[number].age
        written.append(f"From {name}, {age} {'turn' if age == 1 else 'turns'} ago:")
        for at in sorted(indexes):
            if at != min(indexes) and at - 1 not in indexes:
                written.append("…")
            written.append(sources[number].lines[at])
    return "\n".join(written)
