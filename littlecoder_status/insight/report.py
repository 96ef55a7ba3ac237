"""One conversation as a page that needs no network."""

from datetime import datetime

import jinja2

from ..line import render
from ..status import status_of
from ..store import Store
from ..store.records import Conversation
from ..text import tokens
from .charts import cache_chart, context_chart
from .why import misses, signals


def report(store: Store, conversation: Conversation) -> str:
    responses, events = store.responses(conversation.id), store.events(conversation.id)
    turns = [response for response in responses if response.kind == "turn"]
    marked = [event for event in events if event.kind != "miss:compaction"]  # that has a mark already
    return _template().render(
        conversation=conversation,
        title=conversation.title or conversation.id,
        started=datetime.fromtimestamp(conversation.started),
        turns=turns,
        line=render(status_of(conversation)),
        context_chart=context_chart(turns, marked),
        cache_chart=cache_chart(turns, marked),
        cache_is_unknown=any(turn.usage.cache_read is None for turn in turns),
        signals=list(signals(conversation, responses, events)),
        misses=misses(events),
        handovers=store.edits.summaries(conversation.id),
    )


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__name__.rpartition(".")[0], "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["tokens"] = tokens
    return environment.get_template("report.html")
