"""Counts a request's tokens: by the server where it can, else by an estimate."""

from dataclasses import dataclass
from pathlib import Path

from ..dialects.base import EditableDialect
from ..probes import tokenizer
from ..probes.api import number
from ..probes.server import Server
from ..store.records import Conversation
from ..watchdog.history import History, digest
from ..watchdog.messages import Message, Prompt, size_of
from .question import Question

MEDIA_TOKENS = 1500
# A short prompt is mostly markup and says little of the text to come, so the scale starts from 1 with this weight.
PRIOR_TOKENS = 500
# Past this many bytes to each token of the window, no count could make a request fit.
HOPELESS_BYTES = 32


@dataclass(frozen=True)
class Base:
    """A view that the server has reported the size of."""

    view: list[Message]
    tokens: int


def prompt_key(prompt: Prompt, history: History, length: int) -> str:
    """Names what the model reads of the first `length` messages."""
    setup = (prompt.system, prompt.tools, prompt.options)
    return digest(*setup, history.links[length - 1 : length], size_of(history.view(length)))


def base_of(conversation: Conversation, prompt: Prompt, history: History) -> Base | None:
    """The conversation's last prompt, if this one extends it."""
    extends = conversation.base_key == prompt_key(prompt, history, conversation.base_length)
    return Base(history.view(conversation.base_length), conversation.base_tokens) if extends else None


def most_tokens(prompt: Prompt, view: list[Message], base: Base | None) -> int:
    """An upper bound that costs nothing: a token is at least a byte."""
    known, new = (base.tokens, view[len(base.view) :]) if base else (prompt.preamble_size, view)
    return known + size_of(new) + MEDIA_TOKENS * _media(new)


class TokenCounter:
    def __init__(
        self, question: Question, dialect: EditableDialect, server: Server, base: Base | None, vocabulary: Path
    ) -> None:
        self._dialect, self._body, self._prompt, self._server = dialect, question.body, question.prompt, server
        self._base, self._vocabulary = base, vocabulary
        self._media_tokens: float | None = None
        self._scale: float | None = None
        self._correction = 1.0
        self.estimated = False
        """Whether the latest count was an estimate."""

    async def count(self, view: list[Message], window: int) -> int:
        hopeless = size_of(view) > HOPELESS_BYTES * window
        exact = None if hopeless else await self._ask(view)
        self.estimated = exact is None or _media(view) > 0 or self._correction > 1
        if hopeless:
            return round(size_of(view) / tokenizer.BYTES_PER_TOKEN)
        if exact is None:
            return round(self._scaled_estimate(view) * self._correction)
        return round((exact + await self._tokens_of_media(view)) * self._correction)

    async def correct(self, view: list[Message], at_least: int, window: int) -> None:
        """The server refused this view, so it has at least that many tokens, whatever we made it."""
        if size_of(view) <= HOPELESS_BYTES * window:
            self._correction *= max(1.0, at_least / max(await self.count(view, window), 1))

    async def _ask(self, view: list[Message]) -> int | None:
        if path := self._dialect.count_path:
            answer = await self._server.api.post(path, self._dialect.write(self._body, view))
            if counted := number(answer, "input_tokens"):
                return counted
        return await self._server.count(self._dialect.as_chat(self._body, view))

    async def _tokens_of_media(self, view: list[Message]) -> float:
        """The server counts only text, so what it reported beyond that was the media."""
        if not _media(view):
            return 0
        if self._media_tokens is None:
            self._media_tokens = MEDIA_TOKENS
            if self._base and (seen := _media(self._base.view)) and (text := await self._ask(self._base.view)):
                self._media_tokens = max(self._base.tokens - text, 0) / seen
        return self._media_tokens * _media(view)

    def _scaled_estimate(self, view: list[Message]) -> float:
        if self._scale is None:
            reported, estimated = (self._base.tokens, self._estimate(self._base.view)) if self._base else (0, 0)
            self._scale = min(max((reported + PRIOR_TOKENS) / (estimated + PRIOR_TOKENS), 0.25), 4)
        return self._estimate(view) * self._scale

    def _estimate(self, view: list[Message]) -> float:
        if encoding := tokenizer.load(self._vocabulary):
            texts = [self._prompt.system, self._prompt.tools]
            texts += [text for m in view for text in (m.text, m.reasoning, *(call.arguments for call in m.calls))]
            markup = sum(8 + 16 * len(message.calls) for message in view) + 32
            return len(encoding.encode_ordinary("\n".join(texts))) + markup + MEDIA_TOKENS * _media(view)
        return (self._prompt.preamble_size + size_of(view)) / tokenizer.BYTES_PER_TOKEN + MEDIA_TOKENS * _media(view)


def _media(view: list[Message]) -> int:
    return sum(message.media for message in view)


def looks_cut(prompt: Prompt, view: list[Message], reported: int | None, window: int) -> bool:
    """Whether the server read exactly its window, or far less than a prompt that probably overflowed."""
    without_reasoning = size_of(view) - sum(len(message.reasoning) for message in view)  # templates may drop it
    modest = (prompt.preamble_size + without_reasoning) / 4
    if reported is None or reported > window:
        return False
    return reported >= window - 1 or (window < modest * 1.25 and reported < modest * 0.6)
