"""Gives one request to the watchdog, with all that it needs to know, and takes up what it decides."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..probes.overflow import Overflow
from ..probes.server import Server
from ..watchdog import ladder, state
from ..watchdog.fitting import Fitting, Wishes
from ..watchdog.handover import Brief, is_outdated, rewritten
from ..watchdog.history import History
from ..watchdog.transcript import Transcript
from .counting import TokenCounter, last_prompt, most_tokens
from .draft import Draft
from .journal import Journal
from .served_model import ServedModel
from .service import Service

ESTIMATE_MARGIN = 1.1
LONGEST_WAIT_FOR_A_SUMMARY = 8


@dataclass
class Watch:
    service: Service
    journal: Journal
    draft: Draft
    history: History
    borrows: bool
    most_tokens: int = 0
    """The most that the outgoing prompt can have."""
    is_counted: bool = False
    """That is the server's own count."""

    def replay(self, transcript: Transcript) -> None:
        """Take up the stored edits, and a clear that the user has asked for."""
        conversation = self.journal.conversation
        self.history = self.service.store.edits.replay(conversation.id, transcript)
        if conversation.pending == "clear" and not self.borrows:
            self._keep(self.history.cleared())
            self.service.store.command_done(conversation.id, "clear")
            rearmed = "" if conversation.watchdog == "off" else ", and rearmed automatic compaction"
            self.journal.notice("clear", f"Cleared the history before your last message{rearmed}.")
        elif is_outdated(self.history):
            self._keep(rewritten(self.history, self._brief()))
            self.journal.log("handover", "Wrote the handover again, as the agent changed the words or rules behind it.")

    def _keep(self, history: History) -> None:
        self.journal.keep(self.history, history)
        self.history = history

    async def fit(self, server: Server, on_wait: Callable[[], None], overflow: Overflow | None = None) -> None:
        """`overflow` is the server's refusal of the last attempt."""
        conversation, window, prompt = self.journal.conversation, self.journal.window, self.draft.prompt
        last = last_prompt(conversation.last_turn, prompt, self.history)
        self.most_tokens, self.is_counted = most_tokens(prompt, self.history.view(), last), False
        wishes = self._wishes()
        limit_in_doubt = server.limit_must_fit and self.most_tokens + (prompt.output_limit or 0) > window.tokens
        if not (overflow or wishes.manual or limit_in_doubt) and state.is_quiet(
            self._state(), self.most_tokens, window
        ):
            self.journal.take("usage fell", f"under {window.percent(self.most_tokens)}")
            return

        # Our own requests are always mended.
        draft = replace(self.draft, mends=True)
        counter = TokenCounter(draft, server, window.tokens, last, self.service.settings.vocabulary_path)
        self.journal.is_estimating = lambda: counter.estimated
        if overflow:
            await counter.correct(self.history.view(), overflow.tokens or window.tokens)
        model = ServedModel(self.service.upstream, draft, server, counter, self.journal, on_wait)
        already_sent = conversation.last_turn.prompt_length if last else 0
        job = Fitting(self.history, window, self._state(), self._brief(), wishes, model, self.journal, already_sent)
        try:
            outcome = await ladder.fit(job)
        finally:
            self.history = job.history  # what was stored before a fault is used
        self.is_counted = not counter.estimated
        self.most_tokens = (
            job.used if self.is_counted or not server.limit_must_fit else round(job.used * ESTIMATE_MARGIN)
        )
        self._conclude(job)
        self.journal.take(state.event_of(outcome, window), self.journal.share(job.used))

    def _conclude(self, job: Fitting) -> None:
        conversation, memory = self.journal.conversation, self.service.memory(self.journal.conversation.id)
        if job.methods:
            self.start_mending()
        if job.summary_failed:
            # At once the first time; a model that keeps failing is asked ever less often.
            memory.next_summary_turn = self.journal.turn + min(2**memory.failed_summaries, LONGEST_WAIT_FOR_A_SUMMARY)
            memory.failed_summaries += 1
        elif "summary" in job.methods:
            memory.failed_summaries = 0
        if job.wishes.manual and not job.summary_failed:
            self.service.store.command_done(conversation.id, "compact")
            if "summary" not in job.methods:
                self.journal.notice("skip", "Did not compact: there are no earlier turns to summarise.")

    def start_mending(self) -> None:
        if not self.draft.mends:
            self.service.store.start_mending(self.journal.conversation.id)
            self.draft = replace(self.draft, mends=True).with_system(self.draft.prompt.system)

    def _state(self) -> state.State:
        """A side request is only made to fit, as if the watchdog were paused."""
        now = self.journal.conversation.watchdog
        return "paused" if self.borrows and now == "armed" else now

    def _wishes(self) -> Wishes:
        conversation, settings = self.journal.conversation, self.service.settings
        may_summarise = not self.borrows and self.journal.turn >= self.service.memory(conversation.id).next_summary_turn
        return Wishes(
            guard=not settings.no_read_guard,
            manual=conversation.pending == "compact" and may_summarise,
            focus=conversation.focus,
            may_summarise=may_summarise,
        )

    def _brief(self) -> Brief:
        return Brief(
            Brief.usual_budget(self.journal.window), self.service.store.edits.pins(self.journal.conversation.id)
        )
