"""One conversation as a page that needs no network."""

from datetime import datetime
from html import escape
from importlib.resources import files
from string import Template

from ..line import render
from ..status import status_of
from ..store import Store
from ..store.records import Conversation
from .charts import cache_chart, context_chart
from .why import Finding, misses, signals

MOST_MISSES = 10


def report(store: Store, conversation: Conversation) -> str:
    responses, events = store.responses(conversation.id), store.events(conversation.id)
    turns = [response for response in responses if response.kind == "turn"]
    started = f"{datetime.fromtimestamp(conversation.started):%Y-%m-%d %H:%M}"
    counts = f"turns: {len(turns)}, compactions: {conversation.totals.compactions}, trims: {conversation.totals.trims}"
    unknown = any(turn.usage.cache_read is None for turn in turns)
    marked = [event for event in events if event.kind != "miss:compaction"]  # that has a mark already
    summaries = [
        f"<details><summary>Turn {turn}</summary><pre>{escape(text)}</pre></details>"
        for turn, text in store.edits.summaries(conversation.id)
    ]
    return Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
        title=escape(conversation.title or conversation.id),
        facts=f"Conversation {conversation.id}, started {started}; {counts}.",
        line=escape(render(status_of(conversation))),
        context_chart=context_chart(turns, marked),
        cache_chart=cache_chart(turns, marked),
        cache_note="Where the server gave no cached count, the whole prompt is drawn as fresh." * unknown,
        findings=_findings(list(signals(conversation, responses, events)), misses(events)),
        summaries="\n".join(summaries) or "<p>There has been no compaction.</p>",
    )


def _findings(signs: list[Finding], lost: list[Finding]) -> str:
    items = [
        f'<li><b>{escape(found.heading)}.</b> {escape(found.cause)}<p class="soft">{escape(found.remedy)}</p></li>'
        for found in signs + lost[:MOST_MISSES]
    ]
    if len(lost) > MOST_MISSES:
        items.append(f'<li class="soft">And {len(lost) - MOST_MISSES} smaller misses, marked in the charts.</li>')
    return f"<ul>{''.join(items)}</ul>" if items else "<p>No cache miss was seen.</p>"
