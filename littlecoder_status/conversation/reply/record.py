"""Takes the server's response to a turn into the store."""

from dataclasses import dataclass, replace

from ...dialects.reader import Reader
from ...probes.overflow import read_overflow
from ...store.events import EventKind
from ...store.records import Conversation, LastTurn
from ...text import excerpt, hit_rate
from ...watchdog.bytes_per_token import TYPICAL_BYTES_PER_TOKEN
from ...watchdog.history.refused import leaves_out_a_text
from ...watchdog.messages import digest
from ...watchdog.meter import Usage
from ...watchdog.opening.relax import relaxed_tools
from ...watchdog.reply.double_count import DoubleCount, double_count_in
from ...watchdog.reply.problems import Problem
from ...watchdog.reply.room import looks_truncated
from ...watchdog.transcript.calls import action_of
from ...watchdog.transcript.identity import aliases_of, excerpt_of_a_summary
from ...watchdog.transcript.transcript import reply_name
from ..counting import last_prompt, most_tokens, prompt_key
from ..prompt.prepare import remember, tell_of_mends
from ..refusals import explain, message_in
from ..scope import Scope
from ..server import remember_what_was_read
from ..turn import Attempt, LastExchange
from .rescue import WHAT_HAPPENED
from .setbacks import LastError


@dataclass(frozen=True)
class Recorded:
    """A turn whose response is in the store."""

    attempt: Attempt
    usage: Usage
    before: Conversation
    """The conversation without this response."""
    exchange: LastExchange | None
    """The request and its reply, if that came whole."""


@dataclass(frozen=True)
class HiddenAttachments:
    """The attachments of a history that the model no longer gets, so that the agent need not send them."""

    revision: str | None
    numbers: list[int]
    """Their positions among the history's attachments, from 0."""


@dataclass(frozen=True)
class _DoubtfulInput:
    """The latest response's input, if that may have held its cached tokens too."""

    tokens: int | None = None


def record(scope: Scope, attempt: Attempt, reader: Reader, given_up_on: Problem | None) -> Recorded | None:
    """Take a response into the totals, and any refusal into the log. Return None unless it counts as a turn."""
    recorded = None
    error = reader.reply.error
    if reader.usage.prompt is not None or (reader.finished and not error):
        recorded = _record_the_response(scope, attempt, reader, given_up_on)
    if error:
        conversation = scope.conversation(attempt.turn)
        scope.tell_of_a_refusal(
            *explain(reader.status, error, read_overflow(error), attempt.draft.prompt, conversation)
        )
    return recorded


def _record_the_response(
    scope: Scope, attempt: Attempt, reader: Reader, given_up_on: Problem | None
) -> Recorded | None:
    turn = attempt.turn
    remember_what_was_read(scope, attempt, attempt.history.view(), reader)
    scope.memory.put(LastError())
    if attempt.draft.dialect.counts_cache_apart and not attempt.server.traits.reports_truly:
        _correct_a_double_count(scope, attempt, reader.usage)
    if known_by := excerpt_of_a_summary(turn.transcript, reader.reply.as_message()):
        scope.service.store.set_agents_summary(turn.conversation_id, known_by)  # even a side request's is kept
    if scope.occasion.is_side:
        scope.add_to_the_totals("side", reader, attempt.window)
        return None

    before = scope.conversation(turn)
    if reader.model and not before.serving.model:
        scope.store.set_serving(before.id, replace(before.serving, model=excerpt(reader.model, 200)))
    if attempt.tried_mends:
        _keep_the_mends(scope, attempt, before)
    scope.memory.put(HiddenAttachments(attempt.conversation.revision, attempt.history.hidden_media()))
    scope.store.traces.add_aliases(before.id, aliases_of(reader.reply.as_message()))
    last_turn = replace(_last_turn(scope, attempt, reader), ended_by_lcs=given_up_on and WHAT_HAPPENED[given_up_on])
    ran_away = given_up_on.is_a_runaway if given_up_on else False
    scope.add_to_the_totals("turn", reader, attempt.window, last_turn, ran_away=ran_away)
    if scope.service.show and not before.visit.side:
        scope.service.show(scope.conversation(turn))

    exchange = remember(scope, replace(attempt, conversation=before), reader.reply) if reader.finished else None
    return Recorded(attempt, reader.usage, before, exchange)


def _keep_the_mends(scope: Scope, attempt: Attempt, before: Conversation) -> None:
    scope.store.set_extra_mends(before.id, attempt.draft.extra_mends)
    tell_of_mends(scope.journal, attempt.draft.finished(attempt.history)[1])
    if relaxed := relaxed_tools(attempt.draft.extra_mends - before.extra_mends):
        names = excerpt(", ".join(relaxed), 200)
        whose = f"the tool {names}" if len(relaxed) == 1 else f"some of the tools {names}"
        text = f"The server cannot make a grammar of {whose}, so lcs leaves out {list(relaxed.values())[-1]} there."
        scope.journal.warn_once(EventKind.RELAXED_TOOL, f"{text} Every tool is still offered.")
    if leaves_out_a_text(attempt.draft.extra_mends - before.extra_mends):
        text = "The server refused the request until lcs put a note in the place of a text of the history."
        scope.journal.notice(EventKind.MEND, f"{text} It said: {excerpt(message_in(attempt.setback.error), 160)}")


def _last_turn(scope: Scope, attempt: Attempt, reader: Reader) -> LastTurn:
    prompt = attempt.draft.prompt
    history = attempt.history
    usage = reader.usage
    reply = reader.reply.as_message()
    window = attempt.window.tokens
    was_truncated = attempt.server.truncates_prompts and looks_truncated(prompt, history.view(), usage.prompt, window)
    if was_truncated:
        sizes = f"it read {usage.prompt} tokens, less than was sent, in a window of {window}"
        text = f"The server is cutting the prompt: {sizes}. Load the model with a larger one."
        scope.journal.notice(EventKind.TRUNCATED_PROMPT, text)
    return LastTurn(
        relayed=reply_name(reply) if reader.finished else None,
        response_id=digest(reader.reply.id) if reader.reply.id else None,
        awaits_tools=bool(reply.calls) or (not prompt.tools and action_of(reply) is not None),
        cache_hit=hit_rate(usage.cache_read, usage.prompt),
        context_tokens=usage.context,
        prompt_key=prompt_key(prompt, history, len(history.messages)) if usage.prompt and not was_truncated else None,
        prompt_length=len(history.messages),
        prompt_tokens=usage.prompt or 0,
    )


def _correct_a_double_count(scope: Scope, attempt: Attempt, usage: Usage) -> None:
    """Take the cached tokens out of an input that is proven to hold them. If that is only likely, it is unknown."""
    learnt = attempt.server.learnt
    if not learnt.counts_cache_twice:
        last = last_prompt(attempt.conversation.last_turn, attempt.draft.prompt, attempt.history)
        known = last.tokens if last else 0
        at_most = most_tokens(attempt.draft.prompt, attempt.history.view(), last)
        expected = known + (at_most - known) / TYPICAL_BYTES_PER_TOKEN
        doubted = scope.memory.get(_DoubtfulInput) or _DoubtfulInput()
        found = double_count_in(usage, expected, min(at_most, attempt.window.tokens), doubted.tokens)
        scope.memory.put(_DoubtfulInput(usage.input if found is DoubleCount.LIKELY else None))
        if found is DoubleCount.LIKELY:
            usage.input = None
        elif found is DoubleCount.PROVEN:
            learnt.counts_cache_twice = True
            scope.journal.log(EventKind.USAGE, "The server counts cached tokens as input too, so lcs takes them out.")
    if learnt.counts_cache_twice:
        usage.take_the_cache_out_of_the_input()
