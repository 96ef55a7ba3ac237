"""Counts a request's tokens: by the server where it can, else by an estimate."""

import copy
from dataclasses import dataclass
from pathlib import Path

from ..probes import tokenizer
from ..probes.server import Server
from ..store.records import LastTurn
from ..watchdog.bytes_per_token import TYPICAL_BYTES_PER_TOKEN
from ..watchdog.history.history import History
from ..watchdog.messages import Message, Prompt, digest, least_size_of, size_of
from .draft import Draft

MEDIA_TOKENS = 1500
# A compaction counts many times, so beyond this many attachments only the text is sent to be counted.
MOST_MEDIA_TO_SEND = 4
# A short prompt is mostly markup and says little of the text to come, so the scale starts from 1 with this weight.
PRIOR_TOKENS = 500
# Past this many bytes to each token of the window, no count could make a request fit.
HOPELESS_BYTES = 32


@dataclass(frozen=True)
class Reported:
    """A view whose size the server has reported."""

    view: list[Message]
    tokens: int


def prompt_key(prompt: Prompt, history: History, length: int) -> str:
    """Return a digest of what the model reads of the first `length` messages."""
    place = history.transcript.place(length - 1)
    return digest(prompt.system, prompt.tools, prompt.options, *place, size_of(history.view(length)))


def last_prompt(last: LastTurn, prompt: Prompt, history: History) -> Reported | None:
    """Return the conversation's last prompt, if this one extends it."""
    if last.prompt_key and last.prompt_key == prompt_key(prompt, history, last.prompt_length):
        return Reported(history.view(last.prompt_length), last.prompt_tokens)
    return None


def most_tokens(prompt: Prompt, view: list[Message], last: Reported | None) -> int:
    """Return an upper bound that costs nothing: a token is at least a byte."""
    known = last.tokens if last else prompt.opening_size
    new = view[len(last.view) :] if last else view
    return known + size_of(new) + MEDIA_TOKENS * _media(new)


class TokenCounter:
    def __init__(self, draft: Draft, server: Server, window: int, last: Reported | None, vocabulary: Path) -> None:
        self._draft = draft
        self._server = server
        self._window = window
        self._last = last
        self._vocabulary = vocabulary
        self._media_tokens: float | None = None
        self._scale: float | None = None
        self._counts: dict[object, tuple[float, bool]] = {}
        self._correction = 1.0
        self.estimated = False
        """Whether the latest count was an estimate."""

    def with_draft(self, draft: Draft) -> "TokenCounter":
        """Return a counter for another system prompt, which keeps what this one has learnt of the server."""
        other = copy.copy(self)
        other._draft = draft
        other._counts = {}
        return other

    async def count(self, view: list[Message]) -> int:
        if self._is_hopeless(view):
            self.estimated = True
            return round(size_of(view) / TYPICAL_BYTES_PER_TOKEN)
        # The ladder's steps often ask about the same view.
        key = tuple((turn.role, turn.text, turn.reasoning, turn.calls, len(turn.media)) for turn in view)
        if key not in self._counts:
            self._counts[key] = await self._count(view)
        counted, is_exact = self._counts[key]
        self.estimated = not is_exact or self._correction > 1
        return round(counted * self._correction)

    def _is_hopeless(self, view: list[Message]) -> bool:
        most_bytes = HOPELESS_BYTES * self._window
        return size_of(view) > most_bytes and least_size_of(view) > most_bytes

    async def _count(self, view: list[Message]) -> tuple[float, bool]:
        """Return the number of tokens, and whether that is exact."""
        media = self._media_in(view)
        if media <= MOST_MEDIA_TO_SEND and (counted := await self._count_whole(view)) is not None:
            return counted, True
        if (counted := await self._server.count(self._draft.as_chat(view))) is not None:
            return counted + (media and media * await self._tokens_of_an_attachment()), media == 0
        return self._scaled_estimate(view), False

    async def count_the_opening(self) -> int:
        """Count the system prompt and the tools."""
        return await self.count([Message("user", ".")])

    async def correct(self, view: list[Message], at_least: int) -> None:
        """Raise later counts, since a refusal has shown this view to have at least that many tokens."""
        if not self._is_hopeless(view):
            self._correction *= max(1.0, at_least / max(await self.count(view), 1))

    async def _count_whole(self, view: list[Message]) -> int | None:
        """Count by the API's own route, which counts images too."""
        path = self._draft.dialect.count_path
        return (
            await self._server.count_at(path, self._draft.with_view(view)) if self._server.may_count_at(path) else None
        )

    def _media_in(self, view: list[Message]) -> int:
        """Count the attachments that the server gets."""
        return _media(view) and _media(self._draft.mended(view))

    async def _tokens_of_an_attachment(self) -> float:
        """Return what an attachment takes: the reported size of the last prompt, less its text."""
        if self._media_tokens is None:
            self._media_tokens = MEDIA_TOKENS
            seen = self._media_in(self._last.view) if self._last else 0
            if self._last and seen and (text := await self._server.count(self._draft.as_chat(self._last.view))):
                self._media_tokens = max(self._last.tokens - text, 0) / seen
        return self._media_tokens

    def _scaled_estimate(self, view: list[Message]) -> float:
        if self._scale is None:
            reported = self._last.tokens if self._last else 0
            estimated = self._estimate(self._last.view) if self._last else 0
            self._scale = min(max((reported + PRIOR_TOKENS) / (estimated + PRIOR_TOKENS), 0.25), 4)
        return self._estimate(view) * self._scale

    def _estimate(self, view: list[Message]) -> float:
        prompt = self._draft.prompt
        media = MEDIA_TOKENS * self._media_in(view)
        if not (encoding := tokenizer.load(self._vocabulary)):
            return (prompt.opening_size + size_of(view)) / TYPICAL_BYTES_PER_TOKEN + media
        texts = [prompt.system, prompt.tools]
        markup = 32
        for message in view:
            texts += [message.text, message.reasoning, *(call.arguments for call in message.calls)]
            markup += 8 + 16 * len(message.calls)
        return len(encoding.encode_ordinary("\n".join(texts))) + markup + media


def _media(view: list[Message]) -> int:
    return sum(len(message.media) for message in view)
