"""Parses a JSON body piece by piece, and takes each piece that an earlier body had too from that body.

A piece is one message of the history, or the whole of any other field. An object, a list or a string shows where it
ends, so the same text always gives the same value. Bodies thus share values, and nothing may change one in place.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..dialects.values import Json

HISTORY_FIELDS = ("messages", "input")
MOST_PIECES = 50_000
"""Each new piece costs a step in Python, so `json.loads` does better with a body of very many small ones."""

_SPACE = r"[ \t\n\r]*"
_OBJECT_START = re.compile(rf"{_SPACE}\{{{_SPACE}")
_OBJECT_END = re.compile(rf"{_SPACE}\}}{_SPACE}\Z")
_LIST_START = re.compile(rf"\[{_SPACE}")
_LIST_END = re.compile(rf"{_SPACE}\]")
_COLON = re.compile(rf"{_SPACE}:{_SPACE}")
_COMMA = re.compile(rf"{_SPACE},{_SPACE}")
_DECODER = json.JSONDecoder()


class Piece(NamedTuple):
    text: str
    """Its JSON, from the colon, bracket or comma before it."""
    value: Any


@dataclass
class Pieces:
    """The pieces of one body, by the name of their field."""

    fields: dict[str, Piece] = field(default_factory=dict)
    histories: dict[str, list[Piece]] = field(default_factory=dict)


class PieceParser:
    """Goes through one body once."""

    def __init__(self, text: str, earlier: Pieces) -> None:
        self._text = text
        self._earlier = earlier
        self._at = 0
        self.pieces = Pieces()
        self.new_values: list[Any] = []
        """The values that were parsed, and not taken from the earlier body."""

    def parse(self) -> Json:
        """Returns what `json.loads` would. Raises ValueError for bad JSON, and for some that is only unusual."""
        body: Json = {}
        self._skip(_OBJECT_START)
        while True:
            name = self._name()
            body[name] = self._field(name)
            if _OBJECT_END.match(self._text, self._at):
                return body
            self._skip(_COMMA)

    def _name(self) -> str:
        name = self._value()
        if not isinstance(name, str):
            raise ValueError("a field's name is not a string")
        return name

    def _field(self, name: str) -> Any:
        colon = self._at
        self._skip(_COLON)
        if name in HISTORY_FIELDS and self._text.startswith("[", self._at):
            history = self._history(self._earlier.histories.get(name, []))
            self.pieces.histories[name] = history
            return [piece.value for piece in history]
        self._at = colon
        piece = self._piece(_COLON, self._earlier.fields.get(name))
        self.pieces.fields[name] = piece
        return piece.value

    def _history(self, earlier: list[Piece]) -> list[Piece]:
        """Compares messages at the same index only, so that two equal messages of one history stay two objects."""
        known = iter(earlier)
        history = [self._piece(_LIST_START, next(known, None))]
        while not _LIST_END.match(self._text, self._at):
            history.append(self._piece(_COMMA, next(known, None)))
        self._skip(_LIST_END)
        return history

    def _piece(self, separator: re.Pattern[str], known: Piece | None) -> Piece:
        start = self._at
        # A number is parsed again, since "10" starts with "1".
        if known and self._text.startswith(known.text, start) and not known.text[-1].isdigit():
            self._at += len(known.text)
            return known
        if len(self.new_values) >= MOST_PIECES:
            raise ValueError("too many pieces")
        self._skip(separator)
        value = self._value()
        self.new_values.append(value)
        return Piece(self._text[start : self._at], value)

    def _value(self) -> Any:
        value, self._at = _DECODER.raw_decode(self._text, self._at)
        return value

    def _skip(self, punctuation: re.Pattern[str]) -> None:
        found = punctuation.match(self._text, self._at)
        if not found:
            raise ValueError(f"unexpected text at character {self._at}")
        self._at = found.end()
