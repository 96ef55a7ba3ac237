"""Takes the server's answer to a turn into the store."""

import time
from dataclasses import replace

from ..dialects import MESSAGES
from ..dialects.base import Reader
from ..store.records import LastTurn
from ..text import excerpt, hit_rate
from ..watchdog.calls import action_of
from ..watchdog.messages import digest
from ..watchdog.model import Reply
from ..watchdog.transcript import reply_name
from . import double_count
from .counting import looks_cut, prompt_key
from .occasion import Occasion
from .outgoing import tell_of_mends
from .service import LastExchange
from .turn import Turn


def record_turn(turn: Turn, reader: Reader) -> None:
    if not (server := turn.server):
        return
    journal, usage, reply = turn.journal, reader.usage, reader.reply
    prompt, history, window = turn.draft.prompt, turn.history, turn.journal.window.tokens
    turn.before = journal.refresh()
    turn.learn_from(reader)
    if turn.draft.dialect is MESSAGES and not server.is_llamacpp:
        double_count.correct(usage, turn)
    was_cut = server.cuts_prompts and looks_cut(prompt, history.view(), usage.prompt, window)
    if was_cut:
        sizes = f"it read {usage.prompt} tokens, less than was sent, in a window of {window}"
        journal.notice("cut", f"The server is cutting the prompt: {sizes}. Load the model with a larger one.")
    if reader.model and not journal.conversation.serving.model and turn.occasion is not Occasion.SIDE:
        serving = replace(journal.conversation.serving, model=excerpt(reader.model, 200))
        turn.service.store.set_serving(journal.conversation.id, serving)
    if turn.refused_mends and turn.occasion is Occasion.TURN:
        turn.service.store.set_extra_mends(journal.conversation.id, turn.draft.extra_mends)
        tell_of_mends(turn, turn.draft.finished(history)[1])
    last_turn = LastTurn(
        relayed=reply_name(reply.as_message()) if reader.finished else None,
        response_id=digest(reply.id) if reply.id else None,
        awaits_tools=bool(reply.calls) or (not prompt.tools and action_of(reply.as_message()) is not None),
        cache_hit=hit_rate(usage.cache_read, usage.prompt),
        context_tokens=usage.context,
        prompt_key=prompt_key(prompt, history, len(history.messages)) if usage.prompt and not was_cut else None,
        prompt_length=len(history.messages),
        prompt_tokens=usage.prompt or 0,
    )
    journal.response("turn", usage, time.monotonic() - turn.sent_at, last_turn)
    if reader.finished:
        turn.exchange = remember(turn, reply)


def remember(turn: Turn, reply: Reply) -> LastExchange | None:
    """For the work between this turn and the next."""
    if turn.occasion is not Occasion.TURN or not turn.server:
        return None
    conversation, transcript = turn.before or turn.journal.conversation, turn.history.transcript
    last = LastExchange(conversation, turn.draft, transcript, reply, turn.server, turn.journal.window)
    turn.memory.last_exchange = last
    turn.service.let_go_of_old_histories()
    return last
