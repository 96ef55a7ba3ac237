"""Takes the server's answer to a turn into the store."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..dialects import MESSAGES
from ..dialects.base import Reader
from ..probes.overflow import read_overflow
from ..probes.tokenizer import BYTES_PER_TOKEN
from ..store.events import EventKind
from ..store.records import Conversation, LastTurn
from ..text import excerpt, hit_rate
from ..watchdog.history.refused import leaves_out_a_text
from ..watchdog.messages import digest
from ..watchdog.meter import Usage
from ..watchdog.transcript.calls import action_of
from ..watchdog.transcript.identity import aliases_of, excerpt_of_a_summary
from ..watchdog.transcript.transcript import reply_name
from . import idle
from .counting import last_prompt, looks_truncated, most_tokens, prompt_key
from .diagnosis import Diagnosis
from .prepare import remember, tell_of_mends
from .refusals import explain, message_in
from .service import HiddenAttachments, LastExchange
from .turn import Attempt
from .warm_start import keep_the_opening


def record(attempt: Attempt, reader: Reader) -> None:
    """Take a response into the totals, and any refusal into the log."""
    turn = attempt.turn
    error = reader.reply.error
    with turn.service.surviving():
        if reader.usage.prompt is not None or (reader.finished and not error):
            _record_the_response(attempt, reader)
        if error:
            cause = explain(reader.status, error, read_overflow(error), attempt.draft.prompt, turn.conversation_now())
            turn.journal.refusal(*cause)


@contextmanager
def recorded_if_broken(attempt: Attempt, reader: Reader) -> Iterator[None]:
    """If the server or the agent hangs up, the tokens that were reported by then still count."""
    try:
        yield
    except BaseException:
        if reader.usage.prompt is not None:
            with attempt.turn.service.surviving():
                _record_the_response(attempt, reader)
        raise


def _record_the_response(attempt: Attempt, reader: Reader) -> None:
    turn = attempt.turn
    seconds = time.monotonic() - reader.sent_at
    turn.memory.learn_from(reader, attempt.history.view(), attempt.server)
    if attempt.draft.dialect is MESSAGES and not attempt.server.is_llamacpp:
        _correct_a_double_count(attempt, reader.usage)
    if known_by := excerpt_of_a_summary(turn.transcript, reader.reply.as_message()):
        turn.store.set_agents_summary(turn.conversation_id, known_by)
    if not turn.occasion.stores_edits:
        turn.journal.response("side", reader.usage, seconds, attempt.window)
        return

    before = turn.conversation_now()
    if reader.model and not before.serving.model:
        turn.store.set_serving(before.id, replace(before.serving, model=excerpt(reader.model, 200)))
    if attempt.tried_mends:
        turn.store.set_extra_mends(before.id, attempt.draft.extra_mends)
        tell_of_mends(turn, attempt.draft.finished(attempt.history)[1])
        if leaves_out_a_text(attempt.draft.extra_mends - before.extra_mends):
            text = "The server refused the request until lcs put a note in the place of a text of the history."
            turn.journal.notice(EventKind.MEND, f"{text} It said: {excerpt(message_in(attempt.setback.error), 160)}")
    turn.memory.hidden_attachments = HiddenAttachments(attempt.conversation.revision, attempt.history.hidden_media())
    turn.store.traces.add_aliases(before.id, aliases_of(reader.reply.as_message()))
    turn.journal.response("turn", reader.usage, seconds, attempt.window, _last_turn(attempt, reader))
    if turn.service.show and not before.visit.side:
        turn.service.show(turn.conversation_now())

    last = remember(replace(attempt, conversation=before), reader.reply) if reader.finished else None
    turn.service.detach(reflect(attempt, reader.usage, before, last))


def _last_turn(attempt: Attempt, reader: Reader) -> LastTurn:
    prompt = attempt.draft.prompt
    history = attempt.history
    usage = reader.usage
    reply = reader.reply.as_message()
    was_truncated = attempt.server.truncates_prompts and looks_truncated(
        prompt, history.view(), usage.prompt, attempt.window.tokens
    )
    if was_truncated:
        sizes = f"it read {usage.prompt} tokens, less than was sent, in a window of {attempt.window.tokens}"
        text = f"The server is cutting the prompt: {sizes}. Load the model with a larger one."
        attempt.turn.journal.notice(EventKind.TRUNCATED_PROMPT, text)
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


async def reflect(attempt: Attempt, usage: Usage, before: Conversation, last: LastExchange | None) -> None:
    """Do what can wait until the agent has its answer. `before` is the conversation without this response."""
    turn = attempt.turn
    await turn.has_ended.wait()
    with turn.service.surviving():
        if last:
            keep_the_opening(attempt)
        if last and turn.service.requests == turn.request_count:
            idle.schedule(turn.service, last)
        await Diagnosis(attempt, before).run(usage)


def _correct_a_double_count(attempt: Attempt, usage: Usage) -> None:
    """Some servers of the Messages API count the cached tokens as input too.

    Where that is proven, they are taken out. Where it is only likely, the prompt's size is unknown.
    """
    learnt = attempt.server.learnt
    memory = attempt.turn.memory
    doubted_before = memory.doubtful_input
    memory.doubtful_input = None
    if not usage.input or not usage.prompt or not usage.cache_read or usage.input < usage.cache_read:
        return
    if not learnt.counts_cache_twice:
        last = last_prompt(attempt.conversation.last_turn, attempt.draft.prompt, attempt.history)
        known = last.tokens if last else 0
        at_most = most_tokens(attempt.draft.prompt, attempt.history.view(), last)
        expected = known + (at_most - known) / BYTES_PER_TOKEN
        if abs(usage.prompt - expected) <= abs(usage.input - expected) or usage.prompt <= expected * 1.25:
            return
        was_the_whole_prompt = doubted_before and abs(usage.cache_read - doubted_before) < doubted_before / 20
        if usage.prompt <= min(at_most, attempt.window.tokens) and not was_the_whole_prompt:
            memory.doubtful_input = usage.input
            usage.input = None
            return
        learnt.counts_cache_twice = True
        text = "The server counts cached tokens as input too, so lcs takes them out."
        attempt.turn.journal.log(EventKind.USAGE, text)
    usage.take_the_cache_out_of_the_input()
