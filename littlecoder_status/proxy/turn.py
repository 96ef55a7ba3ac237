"""One request of a conversation: what we forward for it, and what we learn from the answer."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from ..dialects.base import EditableDialect, Json, Reader, edited
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..status import describe_progress
from ..store.records import Conversation
from ..text import excerpt
from ..watchdog.history import History
from ..watchdog.policy import is_quiet
from ..watchdog.window import Window
from .context import Context
from .counting import TokenCounter, base_of, most_tokens
from .diagnosis import Diagnosis
from .journal import Journal
from .question import Question
from .recorder import record
from .served_model import ServedModel
from .watch import watch
from .window_source import choose_window

ESTIMATE_MARGIN = 1.1


class Turn:
    def __init__(self, context: Context, question: Question, history: History, conversation: Conversation) -> None:
        self._context, self._question, self._prompt, self._history = context, question, question.prompt, history
        self.conversation, self._journal = conversation.id, Journal(context, conversation)
        self._found: tuple[Server, Window] | None = None
        self._most_tokens = 0
        """The most that the outgoing prompt can have."""
        self._recorded = False

    async def prepare(self, on_wait: Callable[[], None], overflow: Overflow | None = None) -> None:
        """Replay the stored edits and make any new ones. `overflow` is the server's refusal of the last attempt."""
        lock = self._context.lock(self.conversation)
        if lock.locked():
            on_wait()
        async with lock:
            server, window = await self._probe(overflow)
            dialect = self._question.dialect
            if isinstance(dialect, EditableDialect) and not self._journal.conversation.metered_only:
                self._replay()
                try:
                    await self._watch(dialect, server, window, on_wait, overflow)
                except Exception:
                    self._replay()  # what was stored before the fault is used
                    raise

    async def _probe(self, overflow: Overflow | None = None) -> tuple[Server, Window]:
        settings, prompt = self._context.settings, self._prompt
        server = await self._context.upstream.probe(self._question.request.headers, prompt.model)
        conversation = self._journal.refresh()
        model = excerpt(prompt.model, 200) if prompt.model else conversation.model
        size, source = choose_window(settings, server, overflow, conversation if conversation.model == model else None)
        window = Window(size, None if conversation.metered_only else settings.compact_at)
        self._found = server, window
        self._journal.update(
            n_ctx=size,
            n_ctx_source=source,
            model=model,
            thinking=prompt.thinking and excerpt(prompt.thinking, 40),
            watchdog="off" if window.compact_at is None else "paused" if conversation.watchdog == "paused" else "armed",
            highest_limit=max(conversation.highest_limit, prompt.output_limit or 0),
        )
        return server, window

    def _replay(self) -> None:
        conversation = self._journal.conversation
        self._history = self._context.store.replay(conversation.id, self._history)
        if conversation.pending == "clear":
            self._history = self._history.cleared()
            self._journal.cleared(self._history)

    async def _watch(
        self,
        dialect: EditableDialect,
        server: Server,
        window: Window,
        on_wait: Callable[[], None],
        overflow: Overflow | None,
    ) -> None:
        context, journal, question = self._context, self._journal, self._question
        view, state = self._history.view(), journal.conversation.watchdog
        base = base_of(journal.conversation, self._prompt, self._history)
        most = self._most_tokens = most_tokens(self._prompt, view, base)
        limit_in_doubt = server.limit_must_fit and most + (self._prompt.output_limit or 0) > window.tokens
        if not (overflow or journal.conversation.pending or limit_in_doubt) and is_quiet(state, most, window):
            journal.state("armed" if state == "paused" else state, f"under {window.percent(most)}")
            return
        counter = TokenCounter(question, dialect, server, base, context.settings.vocabulary_path)
        if overflow:
            await counter.correct(view, overflow.tokens or window.tokens, window.tokens)
        model = ServedModel(context.upstream, question, dialect, server, window, counter, journal)
        guard = not context.settings.no_read_guard
        self._history, used = await watch(self._history, model, guard=guard, on_compaction=on_wait)
        self._most_tokens = round(used * ESTIMATE_MARGIN) if counter.estimated and server.limit_must_fit else used

    def outgoing(self) -> tuple[Json, Json]:
        """The request with our edits, and the options that we add only to hear more from the server."""
        dialect, asked = self._question.dialect, self._prompt.output_limit
        body = edited(dialect, self._question.body, self._history)
        if not self._found:
            return body, {}
        server, window = self._found
        if asked and self._most_tokens and isinstance(dialect, EditableDialect):
            highest = self._journal.conversation.highest_limit
            limit = window.output_limit(asked, highest, self._most_tokens, must_fit=server.limit_must_fit)
            body = body if limit == asked else dialect.with_output_limit(body, limit)
        progress = server.is_llamacpp and self._context.wrapped
        return body, dialect.extras(body, usage=not server.is_llamacpp, progress=progress)

    def showing_progress(self, reader: Reader) -> AbstractContextManager[None]:
        return self._journal.showing(lambda: describe_progress(reader.progress))

    async def finish(self, reader: Reader) -> None:
        """Record a response that came whole, and look into why it was slow."""
        if self._recorded or not self._found:
            return
        server = self._found[0]
        if server.cuts_prompts and not server.window:  # they have one only once a request has loaded the model
            await self._probe()
        before = self._journal.conversation
        self.record(reader)
        await Diagnosis(self._context, self._question, server, before).run(self._history, reader.usage)

    def record(self, reader: Reader) -> None:
        """Once, whether the response came whole or broke off."""
        answered = reader.usage.prompt is not None or (reader.finished and not reader.reply.error)
        if answered and self._found and not self._recorded:
            self._recorded = True
            record(self._journal, reader, self._prompt, self._history, *self._found)
