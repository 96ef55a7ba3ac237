"""Tells a reply that runs away from one that repeats for a reason, by how little of it is new.

Lengths are in words, which stay closer to tokens than characters do, and ignore indentation.
"""

import re
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto


class Stream(Enum):
    """A part of a reply that is watched by itself."""

    REASONING = auto()
    TEXT = auto()
    CALLS = auto()


PATIENCE = {Stream.REASONING: 380, Stream.TEXT: 400, Stream.CALLS: 750}
"""The repeated words that make a runaway. 400 are 500 to 900 tokens, and real files seldom reach 200."""
DATA_WEIGHT = 0.5
"""What a word counts in a line without letters, since boards and matrices are mostly alike."""
TOKENS_PER_WORD = 1.5
"""That of prose. A line of many short tokens, such as JSON or sums, counts for more words, as it costs more."""
LAST_TRY_FACTOR = 3
"""For text and calls. What the model writes twice may be meant."""
PHRASE_WORDS = 8
"""The length of a phrase. Shorter ones recur in all code."""
NEW_PHRASE_WORTH = 10
"""The repeated phrases that a new one makes up for. So one new word in about 90, as in like tests, is progress."""
DRAFTS = 3
"""How often a passage of any length may be written."""
WORDS_PAST_DRAFTS = 50
"""More than a few lines that a draft happens to repeat."""
COUNTED_ROWS = 150
"""How many rows may differ only by a counter. Nothing but their number tells them from a table."""
PLAIN_LOOP_WORDS = 120
"""Some 700 bytes, which suffice once the reply was cut off anyway."""

# A word is also a Chinese character, a few letters of another alphabet, or a run of punctuation or spaces.
_WORD = re.compile(r"[A-Za-z]{1,10}|[0-9]{1,6}|[\u2e80-\U0010ffff]|[^\W\d_]{1,3}|[\W_]{8}")
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[!-/:-@\[-`{-~]{1,2}|\S|\n| {2,}")  # a rough guess
_LINE = re.compile(r".{0,80}?(?:\n|\\n)|.{82,120}?(?=\W)|.{121}", re.DOTALL)  # a long line is taken in parts
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_LETTER = re.compile(r"[^\W\d_]")
_NUMBER = re.compile(r"[0-9]+")
_ITEM_NUMBER = re.compile(r"^[\s#*]*[0-9]+[.)](?![0-9])")
_PROSE = re.compile(r"[^\W\d][ ,][^\W\d]+ [^\W\d]+ [^\W\d]|[\uff0c\u3002]")
_CODE_OR_TABLE = re.compile(r"[|=_{}<>;\t\[]|\w[(,]\S|\S  +\S")
_SENTENCE = re.compile(r".*?(?:\n|\\n|[.!?](?<![0-9].) |[\u3002\uff01\uff1f])|.+", re.DOTALL)


class _Phrases:
    """How often each phrase has occurred."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._last_words: deque[str] = deque(maxlen=PHRASE_WORDS)

    def add(self, words: list[str]) -> list[int]:
        """Return, for each word, how often the phrase that it ends occurred before."""
        counts = []
        for word in words:
            self._last_words.append(word)
            phrase = hash(tuple(self._last_words))
            counts.append(self._counts.get(phrase, 0))
            self._counts[phrase] = counts[-1] + 1
        return counts


@dataclass
class _Stretch:
    """The latest stretch in which nearly every phrase had already occurred `times` times."""

    times: int
    words: float = 0
    start: int = 0

    def add(self, counts: list[int], weight: float, position: int) -> None:
        for count in counts:
            if count >= self.times:
                self.words += weight
            elif self.words > (worth := NEW_PHRASE_WORTH * max(weight, 1)):
                self.words -= worth
            else:
                self.words, self.start = 0, position


class RepetitionDetector:
    """The judge of one stream of one reply. `patient` is for the last try."""

    def __init__(self, stream: Stream, *, patient: bool = False) -> None:
        factor = LAST_TRY_FACTOR if patient and stream is not Stream.REASONING else 1
        self._patience, self._is_json = PATIENCE[stream] * factor, stream is Stream.CALLS
        self._deltas: list[str] = []
        self._unread, self._position = "", 0
        self._phrases, self._phrases_without_counters = _Phrases(), _Phrases()
        self._last_numbers: deque[int] = deque(maxlen=16)
        self._repeated, self._past_drafts = _Stretch(1), _Stretch(DRAFTS)
        self._counted = _Stretch(COUNTED_ROWS * factor)
        self._loop: _Stretch | None = None

    def feed(self, text: str) -> bool:
        """Read the next delta, and return whether the stream has run away."""
        self._deltas.append(text)
        if not self._loop:
            unread, at = self._unread + text, 0
            while not self._loop and (line := _LINE.match(unread, at)):
                at = line.end()
                self._read(line[0])
            self._unread = unread[at:]
        return self._loop is not None

    def is_repeating(self) -> bool:
        """Return whether a stream that was cut off ends in what is plainly a loop."""
        is_data = not _LETTER.search(_ESCAPE.sub(_unescape, "".join(self._deltas)[-200:]))
        return self._loop is not None or (not is_data and self._has_repeated(PLAIN_LOOP_WORDS))

    def sound_length(self) -> int:
        """Return the number of characters up to the end of the loop's first round, or of all if there is no loop."""
        text = "".join(self._deltas)
        if not self.is_repeating():
            return len(text)
        sentences = _SENTENCE.findall(text[: (self._loop or self._repeated).start])
        shapes = [_NUMBER.sub("", sentence).strip() for sentence in sentences[:-1]]  # the last may be unfinished
        last_new = shapes.index(list(dict.fromkeys(shapes))[-1]) if shapes else 0
        return sum(map(len, sentences[: last_new + 1]))

    def _read(self, line: str) -> None:
        self._position += len(line)
        if self._is_json:
            line = _ESCAPE.sub(_unescape, line)
        # A number is news in a table or in code, but a sentence that only counts says nothing new.
        is_prose = _PROSE.search(line) and not _CODE_OR_TABLE.search(line)
        words = _WORD.findall((_NUMBER if is_prose else _ITEM_NUMBER).sub("0", line.strip() or line)) or [line]
        cost = len(_TOKEN.findall(line)) / TOKENS_PER_WORD / len(words)
        weight = max(cost, 1) if _LETTER.search(line) else DATA_WEIGHT
        counts = self._phrases.add(words)
        self._repeated.add(counts, weight, self._position)
        self._past_drafts.add(counts, weight, self._position)
        counts = self._phrases_without_counters.add([self._without_counter(word) for word in words])
        self._counted.add(counts, weight, self._position)
        if self._has_repeated(self._patience):
            self._loop = self._repeated
        elif self._counted.words >= self._patience:
            self._loop = self._counted

    def _has_repeated(self, words: int) -> bool:
        return self._repeated.words >= words and self._past_drafts.words >= WORDS_PAST_DRAFTS

    def _without_counter(self, word: str) -> str:
        if not word.isdecimal():
            return word
        self._last_numbers.append(int(word))
        return "#" if int(word) - 1 in self._last_numbers else word


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\t" if escape[0] == "\\t" else "\n"
