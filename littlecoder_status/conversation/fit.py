"""Decides what a request needs, gives it to the ladder, and takes up each change."""

from dataclasses import replace

from ..line import ASSUMED
from ..probes.overflow import Overflow
from ..watchdog import ladder, state
from ..watchdog.checkpoints import views_after_a_compaction
from ..watchdog.compaction import plan
from ..watchdog.need import Method, Need
from ..watchdog.summary import NoSummary
from .counting import TokenCounter, last_prompt, most_tokens
from .occasion import Occasion
from .outgoing import start_mending
from .refusals import NoRoom
from .served_model import ServedModel
from .steady import adopt_the_system_prompt
from .turn import Setback, Turn

ESTIMATE_MARGIN = 1.1
LONGEST_WAIT_FOR_A_SUMMARY = 8
NEARLY_FULL = 0.6
"""From this share of the window on, an estimate may hide an overflow."""


async def fit(turn: Turn, setback: Setback) -> None:
    """Raises Refusal if nothing can be done."""
    journal, window, prompt = turn.journal, turn.journal.window, turn.draft.prompt
    last = last_prompt(journal.conversation.last_turn, prompt, turn.history)
    turn.most_tokens = most_tokens(prompt, turn.history.view(), last)
    need = _need_of(turn, _messages_already_sent(turn, extends_the_last=last is not None))
    limit_in_doubt = turn.limit_must_fit and turn.most_tokens + (prompt.output_limit or 0) > window.tokens
    must_count = setback.overflow or setback.cut_reply is not None or need.is_manual or limit_in_doubt
    if not must_count and _window_is_a_guess(turn):
        turn.most_tokens = 0
        return
    if not must_count and state.is_quiet(need.state, turn.most_tokens, window):
        journal.take("usage fell", f"under {window.percent(turn.most_tokens)}")
        return

    model = ServedModel(turn, last)
    counter = model.counter
    journal.is_estimating = lambda: counter.estimated
    is_refused = setback.overflow is not None and await _learn_from(turn, setback.overflow, counter)
    if setback.cut_reply is not None:
        window = window.after_a_cut_reply(setback.cut_reply, await counter.preamble())
        need = replace(need, window=window, state="armed")
    used = await counter.count(turn.history.view())
    if used > window.limit and need.state != "off" and await counter.preamble() + window.least > window.limit:
        # No cut could help. A request that the server may still take goes as it is.
        is_sure = is_refused or model.server.cuts_prompts or not counter.estimated
        if is_sure and used >= window.tokens and journal.conversation.serving.n_ctx_source != ASSUMED:
            raise NoRoom(prompt, await counter.preamble(), journal.conversation)
        return

    if (turn.history.notes or turn.draft.agents_system != prompt.system) and need.wants_a_compaction(used):
        adopt_the_system_prompt(turn)
        await fit(turn, setback)
        return

    outcome = await _climb(turn, need, model)
    needs_a_margin = counter.estimated and turn.limit_must_fit
    turn.most_tokens = round(outcome.used * ESTIMATE_MARGIN) if needs_a_margin else outcome.used
    journal.take(state.event_of(outcome, journal.window), journal.share(outcome.used))


def _window_is_a_guess(turn: Turn) -> bool:
    """And the server may yet tell it. An edit would last, whereas an overflow can still be rescued."""
    if not turn.server or turn.journal.conversation.serving.n_ctx_source != ASSUMED:
        return False
    return turn.server.api.unanswered or (turn.server.cuts_prompts and not turn.retries)


def _messages_already_sent(turn: Turn, *, extends_the_last: bool) -> int:
    conversation = turn.journal.conversation
    if extends_the_last:
        return conversation.last_turn.prompt_length
    # After a change of branch the last prompt was another's, but what the model has answered here, it has read.
    return turn.history.transcript.newest_reply + 1 if conversation.turns else 0


def _need_of(turn: Turn, already_sent: int) -> Need:
    conversation, settings, is_side = turn.journal.conversation, turn.service.settings, turn.occasion is Occasion.SIDE
    must_summarise = turn.occasion in (Occasion.AGENTS_SUMMARY, Occasion.COMMAND)
    may_summarise = must_summarise or (not is_side and turn.journal.turn >= turn.memory.next_summary_turn)
    return Need(
        turn.journal.window,
        state="paused" if is_side and conversation.watchdog == "armed" else conversation.watchdog,
        is_manual=must_summarise or (conversation.pending == "compact" and may_summarise),
        focus=conversation.focus,
        may_fold=settings.compact_with == "auto",
        may_summarise=may_summarise,
        may_cut=not settings.no_read_guard,
        already_sent=already_sent,
    )


async def _climb(turn: Turn, need: Need, model: ServedModel) -> state.Outcome:
    journal, memory = turn.journal, turn.memory
    methods: list[Method] = []
    before, gain, turn.summary_failure = turn.history, None, None
    async for change in ladder.fit(turn.history, need, model):
        if isinstance(change, NoSummary):
            journal.notice("no summary", f"No usable summary ({change}). It will be asked for again.")
            # At once the first time; a model that keeps failing is asked ever less often.
            memory.next_summary_turn = journal.turn + min(2**memory.failed_summaries, LONGEST_WAIT_FOR_A_SUMMARY)
            memory.failed_summaries += 1
            turn.summary_failure = change
            continue
        turn.go_on_with(change.history, counts_as_compaction=change.method is not None and not methods)
        if change.method:
            journal.compacted(change.method, need.reason(change.before), change.before, change.after)
            start_mending(turn)
            methods.append(change.method)
        if change.method in ("fold", "drop", "summary"):
            gain = change.before - change.after

    if "summary" in methods:
        memory.failed_summaries = 0
    if need.is_manual and not turn.summary_failure:
        turn.service.store.command_done(journal.conversation.id, "compact")
        if "summary" not in methods:
            journal.notice("skip", "Did not compact: there are no earlier turns to summarise.")
    used = await model.count(turn.history.view())
    if gain is None and not turn.summary_failure and used >= need.window.threshold and need.wants_a_compaction(used):
        gain = (await plan(turn.history, need.window, model)).gain_by_the_next_turn
    if methods:
        await model.place_checkpoints(views_after_a_compaction(before, turn.history))
    return state.Outcome(used, gain, need.is_manual)


async def _learn_from(turn: Turn, overflow: Overflow, counter: TokenCounter) -> bool:
    """Correct the count by the server's refusal. False if that does not show this request to be too large."""
    window, view = turn.journal.window.tokens, turn.history.view()
    if not overflow.is_certain:
        is_nearly_full = await counter.count(view) >= window * NEARLY_FULL
        if not (is_nearly_full and counter.estimated):
            return False
    if overflow.tokens and overflow.tokens < window:
        turn.memory.limit_must_fit = True
    turn.journal.log("overflow", "The server could not take the request, so lcs makes it fit and sends it again.")
    await counter.correct(view, overflow.tokens or window + overflow.excess)
    return True
