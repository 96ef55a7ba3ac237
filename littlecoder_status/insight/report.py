"""The HTML report of one conversation: a single page that needs no network."""

from datetime import datetime

import jinja2

from ..line import render
from ..status import describe_speed, status_of
from ..store import Store
from ..store.records import Conversation
from ..text import about, printable_lines, tokens
from .balance import balance
from .charts import cache_chart, context_chart
from .incidents import how_it_ended, incidents
from .parts import PARTS
from .time_spent import time_spent
from .why import findings


def render_report(store: Store, conversation: Conversation, *, with_text: bool) -> str:
    """Return the page. Without `with_text` it quotes nothing of the conversation, so that it can be shared."""
    responses, events = store.responses(conversation.id), store.events(conversation.id)
    turns = [response for response in responses if response.kind == "turn"]
    marked = [event for event in events if event.cause != "compaction"]  # the compaction has its own marker
    page = _template().render(
        conversation=conversation,
        with_text=with_text,
        title=(with_text and conversation.title) or conversation.id,
        started=datetime.fromtimestamp(conversation.started),
        turns=turns,
        line=render(status_of(conversation)),
        context_chart=context_chart(turns, marked),
        cache_chart=cache_chart(turns, marked),
        cache_is_unknown=any(turn.usage.cache_read is None for turn in turns),
        ending=how_it_ended(conversation, responses, events),
        incidents=incidents(events),
        findings=findings(store, conversation),
        balance=balance(store, conversation),
        speed=describe_speed(store.speed(conversation.id)),
        time_spent=time_spent(responses, events),
        parts=[part for part in PARTS if any((turn.parts or {}).get(part) for turn in turns)],
        handovers=store.edits.handovers(conversation.id),
    )
    return printable_lines(page)  # it may be written to a terminal


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__name__.rpartition(".")[0], "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"tokens": tokens, "about": about}
    return environment.get_template("report.html")
