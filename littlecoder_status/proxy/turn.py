"""One request of a conversation: what we forward for it, and what we learn from the answer."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from aiohttp import web

from ..dialects.base import Dialect, Json, Reader
from ..line import ASSUMED
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..settings import ASSUMED_WINDOW
from ..status import describe_progress
from ..store.records import Conversation
from ..text import excerpt, hit_rate
from ..watchdog.history import History, digest
from ..watchdog.identity import reply_mark
from ..watchdog.messages import Prompt, size_of
from ..watchdog.policy import is_quiet
from ..watchdog.window import Window
from .context import Context
from .counting import Base, TokenCounter, most_tokens
from .journal import Journal
from .served_model import ServedModel
from .watch import watch

_SETTING = "LITTLE_CODER_CONTEXT_WINDOW"
_REFUSAL = "the server's overflow error"


class Turn:
    def __init__(
        self,
        context: Context,
        request: web.Request,
        dialect: Dialect,
        body: Json,
        prompt: Prompt,
        history: History,
        conversation: Conversation,
    ) -> None:
        self._context, self._request, self._dialect, self._body = context, request, dialect, body
        self._prompt, self._history = prompt, history
        self._journal = Journal(context, conversation)
        self._model: ServedModel | None = None
        self._used = 0

    async def prepare(self, on_wait: Callable[[], None], overflow: Overflow | None = None) -> None:
        """Replay the stored edits and make any new ones. `overflow` is the server's refusal of the last attempt."""
        context, journal = self._context, self._journal
        lock = context.lock(journal.conversation.id)
        if lock.locked():
            on_wait()
        async with lock:
            server = await context.upstream.probe(self._request.headers, self._prompt.model)
            journal.refresh()
            window = self._note_set_up(server, overflow)
            self._replay()
            view, base = self._history.view(), self._base()
            counter = TokenCounter(
                self._dialect, self._body, self._prompt, server, base, context.settings.vocabulary_path
            )
            model = self._model = ServedModel(
                context.upstream, self._request, self._dialect, self._body, server, window, counter, journal
            )
            self._used = most_tokens(self._prompt, view, base)
            if journal.conversation.metered_only:
                return
            if overflow:
                await counter.correct(view, overflow.tokens or window.tokens, window.tokens)
            elif not journal.conversation.pending and is_quiet(journal.conversation.watchdog, self._used, window):
                journal.state("off" if window.compact_at is None else "armed", f"under {window.percent(self._used)}")
                return
            guard = not context.settings.no_read_guard
            try:
                self._history, self._used = await watch(self._history, model, guard=guard, on_compaction=on_wait)
            except Exception:
                self._replay()  # what was stored before the fault is used
                raise

    def _note_set_up(self, server: Server, overflow: Overflow | None) -> Window:
        settings, conversation = self._context.settings, self._journal.conversation
        # The server's earlier word on this model outlasts a probe that fails.
        remembered = conversation.model == self._model_name() and conversation.n_ctx_source != _SETTING
        sources = [
            (overflow.window if overflow else None, _REFUSAL),
            (settings.context_window, _SETTING),
            (server.window, server.source),
            (conversation.n_ctx if remembered else None, conversation.n_ctx_source),
        ]
        size, source = next(((size, source) for size, source in sources if size), (ASSUMED_WINDOW, ASSUMED))
        compact_at = None if conversation.metered_only else settings.compact_at
        state = "paused" if conversation.watchdog == "paused" else "armed"
        self._journal.update(
            n_ctx=size,
            n_ctx_source=source,
            model=self._model_name(),
            thinking=self._prompt.thinking and excerpt(self._prompt.thinking, 40),
            watchdog="off" if compact_at is None else state,
            highest_limit=max(conversation.highest_limit, self._prompt.output_limit or 0),
        )
        return Window(size, compact_at)

    def _model_name(self) -> str | None:
        return excerpt(self._prompt.model, 200) if self._prompt.model else self._journal.conversation.model

    def _replay(self) -> None:
        store, conversation = self._context.store, self._journal.conversation
        self._history = self._history.replay(store.compactions(conversation.id), store.trims(conversation.id))
        if conversation.pending == "clear":
            self._history = self._history.cleared()
            self._journal.compaction(self._history, counts=False)
            self._journal.update(pending=None)
            rearmed = "" if conversation.watchdog == "off" else ", and rearmed automatic compaction"
            self._journal.notice("clear", f"Cleared the history before your last message{rearmed}.")

    def _key(self, length: int) -> str:
        """Names what the model reads of the first `length` messages."""
        prompt, history = self._prompt, self._history
        setup = (prompt.system, prompt.tools, prompt.options)
        return digest(*setup, history.links[length - 1 : length], size_of(history.view(length)))

    def _base(self) -> Base | None:
        conversation = self._journal.conversation
        if conversation.base_key != self._key(conversation.base_length):
            return None
        return Base(self._history.view(conversation.base_length), conversation.base_tokens)

    def outgoing(self) -> tuple[Json, Json]:
        """The request with our edits, and the options that we add only to hear more from the server."""
        body = edited(self._dialect, self._body, self._history)
        if not (model := self._model):
            return body, {}
        if (asked := self._prompt.output_limit) and model.window.compact_at is not None:
            limit = model.window.output_limit(asked, self._journal.conversation.highest_limit, self._used)
            body = body if limit == asked else self._dialect.with_output_limit(body, limit)
        progress = model.server.is_llamacpp and self._context.wrapped
        return body, self._dialect.extras(body, usage=not model.server.is_llamacpp, progress=progress)

    def showing_progress(self, reader: Reader) -> AbstractContextManager[None]:
        return self._journal.showing(lambda: describe_progress(reader.progress))

    def record(self, reader: Reader) -> None:
        usage, reply, length = reader.usage, reader.reply, len(self._history.messages)
        if not self._model or (usage.prompt is None and (reply.error or not reader.finished)):
            return
        self._journal.response(
            "turn",
            self._model.window,
            usage,
            cache_hit=hit_rate(usage.cache_read, usage.prompt),
            context_tokens=usage.context,
            model=self._model_name() or (reader.model and excerpt(reader.model, 200)),
            first_reply=self._journal.conversation.first_reply
            or (reply_mark(reply.text, reply.call_id) if reader.finished else None),
            awaits_tools=reply.call_id is not None,
            base_key=self._key(length) if usage.prompt else None,
            base_length=length,
            base_tokens=usage.prompt or 0,
        )


def edited(dialect: Dialect, body: Json, history: History) -> Json:
    """`body` itself if nothing is edited, so that its own bytes can be forwarded."""
    return dialect.write(body, history.view()) if history.compaction or history.trims else body
