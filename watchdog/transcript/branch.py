"""Tells the branches of one conversation apart, so that what was made on one stays off the others.

A mark names a reply, but a "Done." has the same mark whatever it answers. So two more names take in the user's words:

    an anchor    names a reply together with all that the user had said before it
    a tip        names an anchor together with what the user said next
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from ..messages import digest
from .clock import without_times
from .transcript import BEFORE_FIRST_REPLY, Transcript, is_unique

_TIP = "tip:"
_WORDS = "@"

KnownAnchors = Mapping[str, Sequence[str]]
"""The anchors that some replies had in earlier requests, oldest first, by the replies' marks."""


def mark_in(name: str) -> str:
    """Return the mark of the reply that an anchor or a tip names."""
    anchor = name.split(":", 2)[2] if name.startswith(_TIP) else name
    return anchor if is_unique(anchor) else anchor.partition(_WORDS)[0]


def anchors_after_gaps(transcript: Transcript, stored_marks: list[str], stored_anchors: list[str]) -> KnownAnchors:
    """Return the stored anchors of each reply that follows turns which the agent has left out. It keeps them."""
    after_gaps = {mark for earlier, mark in pairwise(stored_marks) if not transcript.has(earlier)}
    after_gaps.discard(transcript.newest_mark)
    known: dict[str, list[str]] = {}
    for anchor in stored_anchors if after_gaps else []:
        if mark_in(anchor) in after_gaps:
            known.setdefault(mark_in(anchor), []).append(anchor)
    return known


class Branch:
    """The anchors and tips of one history of a conversation."""

    def __init__(self, transcript: Transcript, known: KnownAnchors | None = None) -> None:
        self.transcript = transcript
        self._known = known or {}
        self._anchors: dict[str, str] = {BEFORE_FIRST_REPLY: BEFORE_FIRST_REPLY}
        if not known:  # then they depend on the transcript alone
            self._anchors = transcript.memo.setdefault("anchors", self._anchors)

    @property
    def newest_anchor(self) -> str:
        return self.anchor(self.transcript.newest_mark)

    @property
    def newest_tip(self) -> str:
        return self.tip(self.transcript.newest_mark)

    @property
    def newest_name(self) -> str:
        """The newest tip, or the anchor while the user has said nothing. After Esc, words follow a result."""
        return self.newest_tip if self._words_after(self.transcript.newest_mark) else self.newest_anchor

    def anchor(self, mark: str) -> str:
        """Return the reply's anchor, which is built on the one before. With a random id, the mark is enough."""
        unnamed = []
        while mark not in self._anchors and not is_unique(mark):
            unnamed.append(mark)
            mark = self.transcript.place(self.transcript.index_of(mark) - 1).mark
        anchor = self._anchors.get(mark, mark)
        for following in reversed(unnamed):
            anchor = following + _WORDS + digest(anchor, *self._words_after(mark))
            if following in self._known and anchor not in self._known[following]:
                anchor = self._known[following][-1]
            self._anchors[following] = anchor
            mark = following
        return anchor

    def tip(self, mark: str) -> str:
        """Return the reply's tip. Only the next message counts, as an interruption stays on the same branch."""
        return f"{_TIP}{digest(*self._words_after(mark)[:1])}:{self.anchor(mark)}"

    def contains(self, name: str) -> bool:
        """Return whether the history has this anchor or tip. Before format 3, an anchor was a bare mark."""
        mark = mark_in(name)
        return self.transcript.has(mark) and (name == mark or name == self.anchor(mark) or name == self.tip(mark))

    def _words_after(self, mark: str) -> list[str]:
        said = []
        for at in self.transcript.after(mark):
            if self.transcript.messages[at].role == "user" and (words := self.transcript.identifying_text(at).strip()):
                said.append(without_times(words))
        return said
