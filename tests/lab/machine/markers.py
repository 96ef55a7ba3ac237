"""Unique words, such as USER7X, that show where a text came from, whatever lcs writes around it."""

import itertools
import json
import re

DIALOGUE = ("USER", "ANSWER")
HISTORY = (*DIALOGUE, "PATH", "OUTPUT", "THOUGHT")
SUMMARIES = ("SUMMARY", "CORRECTION")


def markers_in(value, *kinds):
    """Return the markers of these kinds in a text or in messages, each once and in their order."""
    text = value if isinstance(value, str) else json.dumps(value, default=list)
    return list(dict.fromkeys(re.findall(rf"(?:{'|'.join(kinds)})\d+X", text)))


class Markers:
    """Makes the markers of one story, and remembers what each summary was made from."""

    def __init__(self):
        self._numbers = itertools.count(1)
        self._sources = {}

    def new(self, kind, made_from=()):
        marker = f"{kind}{next(self._numbers)}X"
        self._sources[marker] = set(made_from)
        return marker

    def with_sources(self, markers):
        """Return these markers, and all that were handed to the summaries among them, however long ago."""
        found = set(markers)
        for marker in markers:
            found |= self.with_sources(self._sources[marker])
        return found
