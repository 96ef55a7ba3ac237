"""Shortens old reasoning. It is never emptied: after steps with no thought, a model stops thinking."""

import re

from ..messages import Message, last_bytes, split_off_the_thought

LONGEST_LAST_THOUGHT = 200
SHORTEST_LAST_THOUGHT = 40
"""In bytes. A mere "Okay." would show the model no thinking, so the sentence before it stays too."""
_SENTENCE_START = re.compile(r"(?<=[.!?])\s+(?=\S)|(?<=[\u3002\uff01\uff1f])(?=\S)|\n\s*(?=\S)")


def last_thought(reply: Message) -> str:
    """Return the last sentence of a reply's reasoning, which mostly says what the model is about to do."""
    reasoning = (reply.reasoning or split_off_the_thought(reply.text).thought).strip()
    end = last_bytes(reasoning, LONGEST_LAST_THOUGHT)
    starts = [found.end() for found in _SENTENCE_START.finditer(end)]
    if starts := [start for start in starts if len(end[start:].encode(errors="replace")) >= SHORTEST_LAST_THOUGHT]:
        return end[starts[-1] :]
    return end if end == reasoning else end.partition(" ")[2] or end
