"""A transcript with our edits, and the view of it that the model reads."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

from ..messages import Message, split_off_the_thought, utf8
from ..prompts import RECALL_HINT
from ..transcript.branch import Branch, KnownAnchors, mark_in
from ..transcript.transcript import Place, Transcript

EditKind = Literal["reasoning", "drop", "cut", "shorten", "recall", "description", "alarm", "hint", "repeat", "clock"]
"""What an edit is for. One of the kind "reasoning" only shortens that, or in an older store removes it.
One of the kind "repeat" takes its message out of the view.
"""
ADDITIONS: tuple[EditKind, ...] = ("description", "alarm", "hint", "clock")
"""The kinds of edit that append their text to the message."""


def checksum(message: Message) -> int:
    return zlib.crc32(utf8(message.text))


@dataclass(frozen=True)
class Edit:
    """New content for one message."""

    kind: EditKind
    place: Place
    anchor: str
    """The anchor that a branch must contain for the edit to apply."""
    original: int
    """The checksum of the message that the edit was made for."""
    text: str
    reasoning: str = ""
    arguments: tuple[str, ...] = ()
    """The new arguments of each call, if the message is a reply."""

    def applied_to(self, message: Message) -> Message:
        if self.kind == "reasoning":
            return message.with_reasoning(self.reasoning) if self.reasoning else message.without_reasoning()
        if self.kind == "repeat":
            return message
        if self.kind in ADDITIONS:
            return message.with_text(f"{message.text}\n\n{self.text}")
        calls = tuple(call._replace(arguments=new) for call, new in zip(message.calls, self.arguments, strict=True))
        media = () if self.kind == "drop" else message.media
        failed = message.failed and self.kind != "recall"
        return replace(
            message, text=self.text, reasoning=self.reasoning, calls=calls, media=media, failed=failed, edited=True
        )


def _edited(message: Message, edits: Iterable[Edit]) -> Message:
    for edit in edits:
        message = edit.applied_to(message)
    return message


@dataclass(frozen=True)
class Handover:
    """One message that stands for all before `start`. That of a clear keeps nothing."""

    anchor: str
    """The anchor that a branch must contain for the handover to apply: the newest when it was made."""
    start: Place
    origin: Place | None
    """The place of the last clear. Nothing before it is carried along."""
    summary: str
    text: str
    basis: str
    """A digest of the words and rules that `text` was written from. Empty in formats 1 and 2."""
    head: int | None = None
    """The length of the start of `text` that the next fold keeps. If it is None, a fold writes all anew."""
    summarised: Place | None = None
    """The place before which the summary stands for the turns. None in format 3."""

    @property
    def is_record(self) -> bool:
        """Whether it records hidden turns. Any other has the user's last message before a clear, or nothing."""
        return bool(self.summary) or self.head is not None

    @property
    def is_clear(self) -> bool:
        return self.origin is not None and not self.is_record


class PinNote(NamedTuple):
    """A note that tells the model which pins hold from there on."""

    pins: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class History:
    """What the agent sent, together with all that lcs has changed in it."""

    transcript: Transcript
    handover: Handover | None = None
    start: int = 0
    """The index of the first message that the handover does not hide."""
    origin: int = 0
    """The index of the first message since the last clear."""
    edits: Mapping[int, tuple[Edit, ...]] = field(default_factory=dict)
    """Each message's edits, oldest first, by its index."""
    pins: tuple[str, ...] = ()
    notes: Mapping[int, str] = field(default_factory=dict)
    """Notes on changes in the system prompt, by the index of the message that carries each."""
    pin_notes: Mapping[int, PinNote] = field(default_factory=dict)
    """The notes on changes of the pins, likewise."""
    known_anchors: KnownAnchors = field(default_factory=dict)

    @cached_property
    def branch(self) -> Branch:
        return Branch(self.transcript, self.known_anchors)

    @property
    def memo(self) -> dict[object, Any]:
        """A cache for what depends only on the transcript and the edits. It survives a change of the handover."""
        memo: dict[object, Any]
        edits, memo = self.transcript.memo.get(History, (None, {}))
        if edits is not self.edits:
            memo = {}
            self.transcript.memo[History] = (self.edits, memo)
        return memo

    @property
    def recall_hint(self) -> str:
        return RECALL_HINT if self.transcript.has_a_shell else ""

    @property
    def missing_recall_hint(self) -> str:
        """The hint on how to recall, or nothing if the view has it already."""
        return "" if any(RECALL_HINT in message.text for message in self.view()) else self.recall_hint

    @property
    def messages(self) -> list[Message]:
        return self.transcript.messages

    @property
    def newest_anchor(self) -> str:
        return self.branch.newest_anchor

    @property
    def summary(self) -> str:
        return self.handover.summary if self.handover else ""

    @property
    def summarised(self) -> int:
        """The index of the first message that the summary does not stand for."""
        if self.handover and self.handover.summarised:
            at = self.transcript.find(self.handover.summarised)
            return self.origin if at is None else min(max(at, self.origin), self.start)
        return self.start if self.summary else self.origin

    @property
    def has_an_echoed_handover(self) -> bool:
        """Whether the first reply is a handover of ours, which the agent got when it asked for a summary."""
        return any(self.transcript.kind(at) == "handover" for at in self.transcript.replies[:1])

    def with_stored(self, edits: Iterable[Edit]) -> "History":
        """Return the history with those of the stored edits, oldest first, that still find their message."""
        held: dict[int, tuple[Edit, ...]] = {}
        for edit in edits:
            if (at := self._target_of(edit)) is not None:
                held[at] = (*held.get(at, ()), edit)
        return replace(self, edits=held)

    def _target_of(self, edit: Edit) -> int | None:
        transcript = self.transcript
        if (at := transcript.find_exactly(edit.place)) is None:
            return None
        message = transcript.messages[at]
        if edit.kind in ("reasoning", "repeat"):
            return at
        if len(message.calls) != len(edit.arguments):
            return None
        if checksum(message) == edit.original:
            return at
        # What stands in for an output stays, even if the agent has rewritten that output since.
        is_an_output = message.role == "tool" or transcript.kind(at) == "output"
        stays = is_an_output and edit.kind in ("drop", "recall", *ADDITIONS) and not transcript.text_of("words", at)
        return at if stays and edit.kind != "alarm" else None  # an alarm is about that very result

    def with_handover(self, handover: Handover) -> "History":
        transcript = self.transcript
        start = transcript.find(handover.start)
        if start is None:  # the agent has dropped that turn
            start = transcript.index_of(mark_in(handover.anchor))
        while 0 < start < len(transcript) and self.messages[start].role == "tool":
            start += 1
        origin = transcript.find(handover.origin) if handover.origin else None
        return replace(self, handover=handover, start=start, origin=origin or 0)

    def with_edit(self, kind: EditKind, at: int, message: Message) -> "History":
        return self.with_edits(kind, {at: message})

    def with_edits(self, kind: EditKind, messages: Mapping[int, Message]) -> "History":
        edits = dict(self.edits)
        for at, message in sorted(messages.items()):
            place = self.transcript.place(at)
            original = checksum(self.messages[at])
            arguments = tuple(call.arguments for call in message.calls)
            edit = Edit(kind, place, self.newest_anchor, original, message.text, message.reasoning, arguments)
            if kind == "reasoning":
                thought = message.reasoning or split_off_the_thought(message.text).thought
                edit = replace(edit, text="", reasoning=thought, arguments=())
            elif kind == "repeat":
                edit = replace(edit, text="", reasoning="", arguments=())
            edits[at] = (*edits.get(at, ()), edit)
        return replace(self, edits=edits)

    def is_edited(self, at: int, kind: EditKind) -> bool:
        return any(edit.kind == kind for edit in self.edits.get(at, ()))

    def is_in_view(self, at: int) -> bool:
        return at >= self.start and not self.is_edited(at, "repeat")

    def alarm_in(self, at: int) -> str:
        """Return the warning of a loop that was added to the message, or nothing."""
        return next((edit.text for edit in self.edits.get(at, ()) if edit.kind == "alarm"), "")

    def edits_since(self, earlier: "History") -> list[tuple[int, Edit]]:
        """Return each edit that the earlier history lacks, with the index of its message."""
        new = []
        for at, edits in self.edits.items():
            known = len(earlier.edits.get(at, ()))
            new += [(at, edit) for edit in edits[known:]]
        return new

    def whole(self, at: int) -> Message:
        """Return a message before any cut. The result of a recall is our text, and not the shell's."""
        return _edited(self.messages[at], [edit for edit in self.edits.get(at, ()) if edit.kind == "recall"])

    def shown(self, at: int) -> Message:
        """Return one message as the model reads it."""
        return _edited(self.messages[at], self.edits.get(at, ()))

    def hidden_media(self) -> list[int]:
        """Return the attachments that the model no longer gets, numbered from 0 across the history."""
        is_hidden = []
        for at, message in enumerate(self.messages):
            if message.media:
                is_hidden += [at < self.start or not self.shown(at).media] * len(message.media)
        return [number for number, hidden in enumerate(is_hidden) if hidden]

    def start_of_the_newest(self, size: int) -> int:
        """Return the index from which the messages that the model reads have at most that many bytes."""
        at = len(self.messages)
        while at > self.start and self.shown(at - 1).size <= size:
            at -= 1
            size -= self.shown(at).size if self.is_in_view(at) else 0
        return at

    def tail(self, end: int | None = None) -> list[Message]:
        """Return what the model reads after the handover, up to the index `end`."""
        tail = self.messages[self.start : end]
        for at in self.edits:
            if self.start <= at < self.start + len(tail):
                tail[at - self.start] = self.shown(at)
        for at, note in chain(self.notes.items(), ((at, note.text) for at, note in self.pin_notes.items())):
            if self.start <= at < self.start + len(tail):
                message = tail[at - self.start]
                texts = [message.text, note] if message.role == "tool" else [note, message.text]
                tail[at - self.start] = message.with_text("\n\n".join(texts))
        repeats = {at for at in self.edits if at >= self.start and not self.is_in_view(at)}
        return [message for at, message in enumerate(tail, self.start) if at not in repeats] if repeats else tail

    def view(self, end: int | None = None) -> list[Message]:
        """Return all that the model reads after the system prompt, up to the index `end`."""
        if self.handover and self.handover.text:
            return [Message("user", self.handover.text, is_record=self.handover.is_record), *self.tail(end)]
        return self.tail(end)

    def cleared(self) -> "History":
        """Return the history from the user's last message on. What a compaction has hidden does not come back."""
        latest = self.transcript.latest_words()
        if latest is None:
            return self
        start = self.transcript.place(max(latest, self.start))
        text = ""
        if self.messages[latest].role == "tool":  # it cannot stay without its call
            text = self.transcript.text_of("words", latest)
        elif latest < self.start:
            text = self.messages[latest].text
        origin = self.transcript.place(latest)
        return self.with_handover(Handover(self.newest_anchor, start, origin, "", text, basis=""))
