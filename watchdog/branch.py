"""Tells the branches of one conversation apart, so that what was made on one stays off the others.

A mark names a reply, but a "Done." has the same mark whatever it answers. So two more names take in the user's words:

    an anchor    a reply, and what the user had said up to it
    a tip        an anchor, and what the user said next
"""

from .clock import without_times
from .messages import digest
from .transcript import OPENING, Transcript, is_unique

_TIP = "tip:"
_WORDS = "@"


def mark_in(name: str) -> str:
    """Of an anchor or a tip."""
    anchor = name.split(":", 2)[2] if name.startswith(_TIP) else name
    return anchor if is_unique(anchor) else anchor.partition(_WORDS)[0]


class Branch:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._anchors = {OPENING: OPENING}

    @property
    def newest_anchor(self) -> str:
        return self.anchor(self._transcript.newest_mark)

    @property
    def newest_tip(self) -> str:
        return self.tip(self._transcript.newest_mark)

    def anchor(self, mark: str) -> str:
        """A reply with a random id needs no more than its mark."""
        unnamed = []
        while mark not in self._anchors and not is_unique(mark):
            unnamed.append(mark)
            mark = self._transcript.place(self._transcript.index_of(mark) - 1).mark
        anchor = self._anchors.get(mark, mark)
        for following in reversed(unnamed):
            anchor = self._anchors[following] = following + _WORDS + digest(anchor, *self._words_after(mark))
            mark = following
        return anchor

    def tip(self, mark: str) -> str:
        """Only the first message counts, since a user who interrupts adds another on the same branch."""
        return f"{_TIP}{digest(*self._words_after(mark)[:1])}:{self.anchor(mark)}"

    def contains(self, name: str) -> bool:
        """Whether the history has this anchor or tip. Before format 3, an anchor was a mark."""
        mark = mark_in(name)
        return self._transcript.has(mark) and (name == mark or name == self.anchor(mark) or name == self.tip(mark))

    def _words_after(self, mark: str) -> list[str]:
        transcript = self._transcript
        turns = [at for at in transcript.after(mark) if transcript.messages[at].role == "user"]
        return [without_times(words) for at in turns if (words := transcript.text_of("words", at).strip())]
