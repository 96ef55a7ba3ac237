"""An agent's history, the hash chain that names it, and our edits that hang on that chain."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .messages import Message, Role, utf8

_BLANKED = re.compile(r"|\[.{0,120}\]")  # such as [Old tool result content cleared]


def digest(*parts: object) -> str:
    return hashlib.blake2b(utf8("\0".join(map(str, parts))), digest_size=12).hexdigest()


def chain(messages: Iterable[Message]) -> list[str]:
    """One link per message, naming the history up to it.

    Left out, because agents change them between turns: reasoning, reminders, the spelling of
    tool arguments, and the text of results. Edits check results on their own (`fingerprint`).
    """
    links, link = [], ""
    for message in messages:
        if message.role == "tool":
            link = digest(link, message.call_id)
        elif message.role == "assistant":
            calls = [(call.id, call.name, sorted(call.parsed().items())) for call in message.calls]
            link = digest(link, message.role, message.text.strip(), calls)
        else:
            link = digest(link, message.role, message.own_words)
        links.append(link)
    return links


def fingerprint(result: Message) -> list[int]:
    return [zlib.crc32(utf8(result.text)), len(result.text)]


@dataclass(frozen=True)
class Trim:
    """Gives the result at index `at` another text."""

    at: int
    link: str
    result: list[int]
    text: str


@dataclass(frozen=True)
class Compaction:
    """Puts one user message, `text`, in place of all before `start`. It holds while the history up to `at` does."""

    at: int
    link: str
    results: list[list[int]]
    start: int
    text: str
    summary: str
    origin: int
    """Where the conversation was last cleared: nothing before it is carried along."""


@dataclass(frozen=True)
class History:
    messages: Sequence[Message]
    links: Sequence[str]
    compaction: Compaction | None = None
    trims: Mapping[int, Trim] = field(default_factory=dict)

    def replay(self, compactions: Iterable[Compaction], trims: Iterable[Trim]) -> "History":
        """Take up the stored edits that still hold. Compactions come newest first, trims oldest first."""
        held = {t.at: t for t in trims if self._reaches(t) and fingerprint(self.messages[t.at]) == t.result}
        compaction = next((c for c in compactions if self._reaches(c) and self._same_results(c)), None)
        return replace(self, compaction=compaction, trims=held)

    def _reaches(self, edit: Trim | Compaction) -> bool:
        return edit.at < len(self.links) and self.links[edit.at] == edit.link

    def _results(self, at: int) -> list[Message]:
        return [message for message in self.messages[: at + 1] if message.role == "tool"]

    def _same_results(self, compaction: Compaction) -> bool:
        """Some agents blank old results to save room; any other difference makes it another history."""
        return all(
            fingerprint(result) == seen or _BLANKED.fullmatch(result.text)
            for result, seen in zip(self._results(compaction.at), compaction.results, strict=True)
        )

    @property
    def start(self) -> int:
        return self.compaction.start if self.compaction else 0

    @property
    def origin(self) -> int:
        return self.compaction.origin if self.compaction else 0

    @property
    def summary(self) -> str:
        return self.compaction.summary if self.compaction else ""

    def last(self, role: Role) -> int:
        """The index of the newest message in that role, or -1."""
        return next((i for i in reversed(range(len(self.messages))) if self.messages[i].role == role), -1)

    def latest_request(self, end: int | None = None) -> int | None:
        """The index of the user's newest message, passing over reminders and the turns that carry a tool's image."""
        for i, message in reversed(list(enumerate(self.messages[:end]))):
            from_a_tool = message.media and i > 0 and self.messages[i - 1].role == "tool"
            if message.role == "user" and (message.own_words or message.media) and not from_a_tool:
                return i
        return None

    def view(self, end: int | None = None) -> list[Message]:
        """What the model reads of the messages before `end`."""
        kept = [
            message.with_text(self.trims[i].text) if i in self.trims else message
            for i, message in enumerate(self.messages[self.start : end], self.start)
        ]
        if not self.compaction:
            return kept
        if kept and kept[0].role == "user":
            return [kept[0].with_text(self.compaction.text), *kept[1:]]
        return [Message("user", self.compaction.text), *kept]

    def trimmed(self, at: int, text: str) -> "History":
        return replace(self, trims={**self.trims, at: Trim(at, self.links[at], fingerprint(self.messages[at]), text)})

    def compacted(self, start: int, text: str, summary: str, at: int, origin: int | None = None) -> "History":
        results = [fingerprint(result) for result in self._results(at)]
        origin = self.origin if origin is None else origin
        return replace(self, compaction=Compaction(at, self.links[at], results, start, text, summary, origin))

    def cleared(self) -> "History":
        """Cut at the last user message. What a compaction has already dropped does not come back."""
        if (latest := self.latest_request()) is None:
            return self
        start = max(latest, self.start)
        return self.compacted(start, self.messages[latest].text, "", at=start, origin=latest)
