"""Writes the request that goes to the server: mended, and with an output limit that suits the window."""

from dataclasses import replace

from ..watchdog.mend import Fault
from .occasion import Occasion
from .turn import Outgoing, Turn


def outgoing_of(turn: Turn) -> Outgoing:
    draft, server, journal = turn.draft, turn.server, turn.journal
    body, faults = (draft.body, set()) if turn.occasion is Occasion.METERED else draft.finished(turn.history)
    if not turn.refused_mends:  # a mend that is only being tried is told of once it has helped
        tell_of_mends(turn, faults)
    if not server:
        return Outgoing(body)
    limit = asked = draft.prompt.output_limit
    if asked and turn.most_tokens:
        highest = asked if turn.occasion is Occasion.SIDE else journal.conversation.serving.highest_limit
        limit = journal.window.output_limit(asked, highest, turn.most_tokens, must_fit=turn.limit_must_fit)
        body = body if limit == asked else draft.dialect.with_output_limit(body, limit)
    wants_progress = server.is_llamacpp and turn.service.wrapped is not None
    return Outgoing(body, draft.dialect.extras(body, usage=not server.is_llamacpp, progress=wants_progress), limit)


def tell_of_mends(turn: Turn, faults: set[Fault]) -> None:
    for fault in sorted(faults):
        turn.journal.log_once("mend", f"Mended what a strict template refuses: {fault}.")


def start_mending(turn: Turn) -> None:
    """For a conversation from the first release, once its cache is lost anyway."""
    if not turn.draft.mends:
        turn.service.store.start_mending(turn.journal.conversation.id)
        turn.draft = replace(turn.draft, mends=True).with_system(turn.draft.prompt.system)
