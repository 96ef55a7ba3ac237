"""Holds a system prompt steady: the model keeps the one that it first read, and the newest turn says what changed."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from . import prompts
from .calls import one_line
from .messages import Prompt, byte_length, digest, size_of
from .transcript import Place, Transcript

LONGEST_QUOTE = 800
"""In bytes, for all the lines that no longer hold. Beyond it, each passage is named by its first and last line."""
MOST_LINES = 5000


@dataclass(frozen=True)
class SteadyPrompt:
    forwarded: str
    """What the model gets as its system prompt."""
    current: str
    """What the agent sent last. It is `forwarded` with the notes applied."""
    setup: str
    """Names the tools and the options. If they change, the cache is lost anyway."""
    notes: tuple[tuple[Place, str], ...] = ()

    @classmethod
    def of(cls, prompt: Prompt) -> "SteadyPrompt":
        return cls(prompt.system, prompt.system, digest(prompt.tools, prompt.options))

    def adopted(self) -> "SteadyPrompt":
        return SteadyPrompt(self.current, self.current, self.setup)

    def notes_in(self, transcript: Transcript) -> dict[int, str] | None:
        """By the index of their message. None if one has lost its message, as after a rewind."""
        notes: dict[int, str] = {}
        for place, note in self.notes:
            at = transcript.find(place)
            if at is None or at == len(transcript) or transcript.place(at) != place:
                return None
            notes[at] = f"{notes[at]}\n{note}" if at in notes else note
        return notes

    def following(self, prompt: Prompt, transcript: Transcript, window: int) -> "SteadyPrompt":
        """The same for this request. The new prompt is adopted where holding the old one would save little."""
        fresh, newest = SteadyPrompt.of(prompt), len(transcript) - 1
        if fresh.setup != self.setup or self.notes_in(transcript) is None:
            return fresh
        if prompt.system == self.current:
            return self
        if not (prompt.system and self.current) or not -1 < transcript.newest_reply < newest:
            return fresh
        note = _note_on_the_change(self.current, prompt.system)
        # At four bytes a token, a large change is one of a sixteenth of the window.
        if note is None or byte_length(note) > min(window // 4, prompt.preamble_size + size_of(transcript.messages)):
            return fresh
        notes = (*self.notes, (transcript.place(newest), note)) if note else self.notes
        return replace(self, current=prompt.system, notes=notes)


def _note_on_the_change(old: str, new: str) -> str | None:
    """Empty if only blank lines differ, and None if the prompts are too long to compare."""
    old_lines, new_lines = old.splitlines(), new.splitlines()
    if len(old_lines) + len(new_lines) > MOST_LINES:
        return None
    gone, added = [], []
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag != "equal":
            gone.append("\n".join(old_lines[old_from:old_to]).strip("\n"))
            added.append("\n".join(new_lines[new_from:new_to]).strip("\n"))
    gone, added = list(filter(str.strip, gone)), list(filter(str.strip, added))
    if sum(map(byte_length, gone)) > LONGEST_QUOTE:
        gone = [_named(passage) for passage in gone]
    sections = [prompts.NO_LONGER_HOLDS, *gone] if gone else []
    sections += [prompts.NOW_HOLDS, *added] if added else []
    return "\n".join([prompts.SYSTEM_CHANGED, *sections, prompts.END_OF_THE_CHANGE]) if sections else ""


def _named(passage: str) -> str:
    first, *rest = passage.split("\n")
    if len(rest) < 2:
        return passage
    return prompts.PASSAGE.format(first=one_line(first, 100), last=one_line(rest[-1], 100))
