"""Gives one request to the watchdog, with all that it needs to know, and takes up what it decides."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..dialects.values import Json
from ..line import ASSUMED
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..watchdog import ladder, state
from ..watchdog.fitting import Fitting, Wishes
from ..watchdog.handover import Brief, basis_of, is_outdated, rewritten
from ..watchdog.history import History
from ..watchdog.recall import has_a_shell, with_recalls
from ..watchdog.transcript import Transcript
from .counting import Reported, TokenCounter, last_prompt, most_tokens
from .draft import Draft
from .journal import Journal
from .refusals import NoRoom
from .served_model import ServedModel
from .service import Service

ESTIMATE_MARGIN = 1.1
LONGEST_WAIT_FOR_A_SUMMARY = 8
SMALLEST_HISTORY = 256
NEARLY_FULL = 0.6
"""From this share of the window on, an estimate may hide an overflow."""


@dataclass(frozen=True)
class CutReply:
    """A reply ran into the end of the window after this many tokens."""

    tokens: int


Setback = Overflow | CutReply | None


@dataclass
class Watch:
    service: Service
    journal: Journal
    draft: Draft
    history: History
    borrows: bool
    must_summarise: bool = False
    idle_options: Json | None = None
    """Set for idle work: what its requests carry besides."""
    most_tokens: int = 0
    """The most that the outgoing prompt can have."""

    def replay(self, transcript: Transcript) -> None:
        """Take up the stored edits, and a clear that the user has asked for; and answer any recall."""
        conversation = self.journal.conversation
        self.history = self.service.store.edits.replay(conversation.id, transcript)
        if (handover := self.history.handover) and not handover.basis:  # an earlier release wrote it
            handover = replace(handover, basis=basis_of(self.history))
            self.service.store.edits.set_basis(conversation.id, handover)
            self.history = replace(self.history, handover=handover)
        if conversation.pending == "clear" and not self.borrows:
            self._keep(self.history.cleared())
            self.service.store.command_done(conversation.id, "clear")
            rearmed = "" if conversation.watchdog == "off" else ", and rearmed automatic compaction"
            self.journal.notice("clear", f"Cleared the history before your last message{rearmed}.")
        elif is_outdated(self.history):
            self._keep(rewritten(self.history, self._brief()))
            self.journal.log("handover", "Wrote the handover again, as the agent changed the words or rules behind it.")
        if not self.borrows:
            self._keep(with_recalls(self.history, self.journal.window, self.draft.prompt.system))

    def _keep(self, history: History) -> None:
        if history is not self.history:
            self.journal.keep(self.history, history)
            self.history = history

    async def fit(self, server: Server, on_wait: Callable[[], None], setback: Setback = None) -> None:
        """Raises Refusal if nothing can be done."""
        conversation, window, prompt = self.journal.conversation, self.journal.window, self.draft.prompt
        last = last_prompt(conversation.last_turn, prompt, self.history)
        self.most_tokens = most_tokens(prompt, self.history.view(), last)
        wishes, now = self._wishes(), self._state()
        limit_in_doubt = self.limit_must_fit(server) and self.most_tokens + (prompt.output_limit or 0) > window.tokens
        if not (setback or wishes.manual or limit_in_doubt) and state.is_quiet(now, self.most_tokens, window):
            self.journal.take("usage fell", f"under {window.percent(self.most_tokens)}")
            return

        model = self.model(server, on_wait, last)
        counter = model.counter
        self.journal.is_estimating = lambda: counter.estimated
        is_refused = isinstance(setback, Overflow) and await self._learn_from(setback, counter)
        if isinstance(setback, CutReply):
            window, now = window.after_a_cut_reply(setback.tokens, await counter.preamble()), "armed"
        used = await counter.count(self.history.view())
        if used > window.limit and now != "off" and await counter.preamble() + SMALLEST_HISTORY > window.limit:
            self._refuse_if_sure(
                used, await counter.preamble(), is_refused or server.cuts_prompts or not counter.estimated
            )
            return

        already_sent = conversation.last_turn.prompt_length if last else 0
        job = Fitting(self.history, window, now, self._brief(), wishes, model, self.journal, already_sent, used)
        try:
            outcome = await ladder.fit(job)
        finally:
            self.history = job.history  # what was stored before a fault is used
        needs_a_margin = counter.estimated and self.limit_must_fit(server)
        self.most_tokens = round(job.used * ESTIMATE_MARGIN) if needs_a_margin else job.used
        self._conclude(job)
        self.journal.take(state.event_of(outcome, self.journal.window), self.journal.share(job.used))

    def model(self, server: Server, on_wait: Callable[[], None], last: Reported | None = None) -> ServedModel:
        draft = replace(self.draft, mends=True)  # our own requests always are
        counter = TokenCounter(draft, server, self.journal.window.tokens, last, self.service.settings.vocabulary_path)
        return ServedModel(self.service, draft, server, counter, self.journal, on_wait, self.idle_options)

    def limit_must_fit(self, server: Server) -> bool:
        return server.limit_must_fit or self.service.memory(self.journal.conversation.id).limit_must_fit

    async def _learn_from(self, overflow: Overflow, counter: TokenCounter) -> bool:
        """Correct the count by the server's refusal. False if that does not show this request to be too large."""
        window, view = self.journal.window.tokens, self.history.view()
        if not overflow.is_certain:
            is_nearly_full = await counter.count(view) >= window * NEARLY_FULL
            if not (is_nearly_full and counter.estimated):
                return False
        if overflow.tokens and overflow.tokens < window:
            self.service.memory(self.journal.conversation.id).limit_must_fit = True
        self.journal.log("overflow", "The server could not take the request, so lcs makes it fit and sends it again.")
        await counter.correct(view, overflow.tokens or window + overflow.excess)
        return True

    def _refuse_if_sure(self, used: int, preamble: int, is_sure: bool) -> None:
        """No cut could help. A request that the server may still take goes as it is."""
        conversation = self.journal.conversation
        is_guess = conversation.serving.n_ctx_source == ASSUMED
        if is_sure and used >= self.journal.window.tokens and not is_guess:
            raise NoRoom(self.draft.prompt, preamble, conversation)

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
            drop_first=settings.compact_with == "auto",
            manual=self.must_summarise or (conversation.pending == "compact" and may_summarise),
            focus=conversation.focus,
            may_summarise=self.must_summarise or may_summarise,
        )

    def _brief(self) -> Brief:
        pins = self.service.store.edits.pins(self.journal.conversation.id)
        can_recall = has_a_shell(self.draft.prompt, self.history.transcript)
        return Brief(Brief.usual_budget(self.journal.window), pins, can_recall)
