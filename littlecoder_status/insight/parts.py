"""The parts of a context, in the order in which they are shown."""

from typing import NamedTuple


class Legend(NamedTuple):
    letter: str
    meaning: str


PARTS = {
    "system": Legend("S", "the system prompt"),
    "tools": Legend("T", "the tools' definitions"),
    "handover": Legend("H", "stands for the compacted turns"),
    "words": Legend("W", "what you said"),
    "rules": Legend("I", "skills and standing instructions"),
    "plan": Legend("P", "todo lists"),
    "reasoning": Legend("K", "the model's thinking"),
    "reply": Legend("R", "the model's text and calls"),
    "output": Legend("O", "what tools printed"),
}
