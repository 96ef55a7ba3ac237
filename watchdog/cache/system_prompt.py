"""Holds a system prompt steady: the model keeps the one that it first read, and the newest turn says what changed."""

import re
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from .. import prompts
from ..bytes_per_token import PROSE_BYTES_PER_TOKEN
from ..messages import Prompt, byte_length, digest, size_of
from ..opening.shrink import ToolForms
from ..transcript.calls import one_line
from ..transcript.transcript import Place, Transcript

LONGEST_QUOTE = 800
"""The most bytes of removed lines to quote. Past it, a passage is named by its first and last lines."""
MOST_LINES = 5000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass(frozen=True)
class SteadyPrompt:
    forwarded: str
    """The system prompt that the model gets."""
    current: str
    """The one that the agent sent last, which is `forwarded` with the notes applied."""
    model_and_tools: str | None
    """A digest of both. If they change, the cache is lost anyway. None in a row of format 3."""
    notes: tuple[tuple[Place, str], ...] = ()
    tool_forms: ToolForms = ()
    """The tools that are shrunk. They change only when the cache is lost anyway."""
    tool_order: tuple[str, ...] = field(default=(), compare=False)
    """The tools' names, in the order in which the model has read them. Empty in a row of an earlier format."""

    @classmethod
    def of(cls, prompt: Prompt) -> "SteadyPrompt":
        return cls(prompt.system, prompt.system, digest(prompt.model, prompt.tools), tool_order=prompt.tool_names)

    def notes_in(self, transcript: Transcript) -> dict[int, str] | None:
        """Return the notes by the index of their message, or None if one has lost its message, as after a rewind."""
        notes: dict[int, str] = {}
        for place, note in self.notes:
            if (at := transcript.find_exactly(place)) is None:
                return None
            notes[at] = f"{notes[at]}\n{note}" if at in notes else note
        return notes

    def following(self, prompt: Prompt, transcript: Transcript, window: int) -> "SteadyPrompt":
        """Return the steady prompt for the next request. The agent's is adopted where holding the old saves little."""
        adopted = SteadyPrompt.of(prompt)
        if self.model_and_tools not in (None, adopted.model_and_tools) or self.notes_in(transcript) is None:
            return adopted
        if prompt.system == self.current:
            return replace(self, model_and_tools=adopted.model_and_tools, tool_order=adopted.tool_order)
        newest = len(transcript) - 1
        has_a_new_turn = -1 < transcript.newest_reply < newest
        if not (prompt.system and self.current and has_a_new_turn):
            return adopted
        note = _note_on_the_change(self.current, prompt.system)
        if note is None:
            return adopted

        room = window * PROSE_BYTES_PER_TOKEN  # one note may take a sixteenth of it, and all together a quarter
        is_large = byte_length(note) > min(room // 16, prompt.opening_size + size_of(transcript.messages))
        notes = (*self.notes, (transcript.place(newest), note)) if note else self.notes
        if is_large or sum(byte_length(text) for _, text in notes) > room // 4:
            return adopted
        return replace(adopted, forwarded=self.forwarded, notes=notes)


def _note_on_the_change(old: str, new: str) -> str | None:
    """Return the note for the model: empty if the two say the same, and None if they are too long to compare."""
    old_lines = old.splitlines()
    new_lines = new.splitlines()
    if len(old_lines) + len(new_lines) > MOST_LINES:
        return None
    still_said = _sentences(new)
    gone = []
    added = []
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag != "equal":
            gone += _passages_that_are_gone(old_lines[old_from:old_to], still_said)
            added.append("\n".join(new_lines[new_from:new_to]).strip("\n"))
    if sum(map(byte_length, gone)) > LONGEST_QUOTE:
        gone = [_abridged(passage) for passage in gone]
    added = [passage for passage in added if passage.strip()]

    sections = [prompts.NO_LONGER_HOLDS, *gone] if gone else []
    sections += [prompts.NOW_HOLDS, *added] if added else []
    return "\n".join([prompts.SYSTEM_CHANGED, *sections, prompts.END_OF_THE_CHANGE]) if sections else ""


def _sentences(text: str) -> set[str]:
    """Return the sentences without bullets, emphasis or capitals, so that a rule is recognised wherever it stands."""
    return {_words_of(sentence) for sentence in _SENTENCE_END.split(text)} - {""}


def _words_of(sentence: str) -> str:
    return " ".join(re.findall(r"\w+", sentence.casefold()))


def _passages_that_are_gone(removed_lines: list[str], still_said: set[str]) -> list[str]:
    """Return the removed passages, less each sentence that the system prompt still has elsewhere."""
    passages = [""]
    for line in removed_lines:
        if _sentences(line).isdisjoint(still_said):
            passages[-1] += f"\n{line}"
        else:
            gone = [sentence for sentence in _SENTENCE_END.split(line) if _sentences(sentence) - still_said]
            passages += [" ".join(gone), ""]
    return [passage.strip("\n") for passage in passages if passage.strip()]


def _abridged(passage: str) -> str:
    """Return a long passage as its first and last lines."""
    first, *rest = passage.split("\n")
    if len(rest) < 2:
        return passage
    return prompts.PASSAGE.format(first=one_line(first, 100), last=one_line(rest[-1], 100))
