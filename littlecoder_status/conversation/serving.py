"""Finds the model and the window that a request is served with."""

from dataclasses import replace

from ..probes.overflow import Overflow
from ..store.records import Serving
from ..text import excerpt
from ..upstream import choose_window
from ..watchdog.window import Window
from .occasion import Occasion
from .turn import Turn


async def ask_the_server(turn: Turn, overflow: Overflow | None = None) -> None:
    """Its window may have changed since the last request."""
    settings, store, journal, prompt = turn.service.settings, turn.service.store, turn.journal, turn.draft.prompt
    turn.server = await turn.service.upstream.probe(turn.draft.request.headers, prompt.model)
    conversation = journal.refresh()
    earlier = conversation.serving
    model = excerpt(prompt.model, 200) if prompt.model else earlier.model
    size, source = choose_window(settings, turn.server, overflow, earlier if earlier.model == model else None)
    compact_at = None if turn.occasion is Occasion.METERED else settings.compact_at
    journal.window = Window(size, compact_at, store.longest_recent_reply(conversation.id), prompt.preamble_size)
    thinking = prompt.thinking and excerpt(prompt.thinking, 40)
    serving = Serving(model, thinking, size, source, max(earlier.highest_limit, prompt.output_limit or 0))
    if serving != earlier and turn.occasion is not Occasion.SIDE:
        store.set_serving(conversation.id, serving)
    journal.conversation = replace(conversation, serving=serving)
    journal.take("switched off" if compact_at is None else "switched on")
