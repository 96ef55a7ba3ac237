"""`lcs usage` and `lcs forget`."""

import json
import re
import time
from datetime import datetime
from typing import Any

import click

from ..insight.leftovers import related_conversations, related_files
from ..status import status_of
from ..store import Store
from ..store.records import Conversation
from ..text import counted, fixed, hit_rate, tokens, width
from .common import NOTHING_YET, abbreviate_home, agent_of, conversation_argument, find_conversation, opened_store

_UNITS = {"s(ec(ond)?s?)?": 1, "m(in(ute)?s?)?": 60, "h(rs?|ours?)?": 3600, "d(ays?)?": 86400, "w(eeks?)?": 604800}


def _to_time(_: click.Context, __: click.Parameter, value: str | None) -> float | None:
    """Return the timestamp for an age such as 7d, or for a date."""
    if value is None:
        return None
    if re.fullmatch(r"[\d. ]+M *", value):
        raise click.BadParameter(f"{value!r} could be minutes or months. Give an age such as 90m or 180d.")
    for unit, seconds in _UNITS.items():
        if age := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) *{unit}", value.strip().lower()):
            return time.time() - float(age[1]) * seconds
    try:
        return datetime.fromisoformat(value.strip()).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{value!r}. Give an age such as 90m, 12h, 7d or 2w, or a date such as 2026-01-31."
        ) from None


@click.command()
@click.option("--json", "json_output", is_flag=True, help="Print a JSON list; unknown is null.")
@click.option(
    "--since", metavar="AGE|DATE", callback=_to_time, help="Only those active since, such as 7d or 2026-01-31."
)
def usage(json_output: bool, since: float | None) -> None:
    """List the conversations with their totals.

    \b
    lcs usage
    lcs usage --since 7d --json
    """
    with opened_store() as store:
        rows = [_row(store, conversation) for conversation in store.active_since(since or 0)]
        if json_output:
            click.echo(json.dumps(rows))
        elif rows:
            _print_table(rows)
        else:
            click.echo("No conversation was active in that time." if store.latest() else NOTHING_YET)


def _row(store: Store, conversation: Conversation) -> dict[str, Any]:
    status, pace = status_of(conversation), store.seconds_per_token(conversation.id)
    side = store.side_totals(conversation.id)
    prompt = (status.input or 0) + (status.cache_read or 0) + (status.cache_write or 0)
    return {
        "id": conversation.id,
        "title": conversation.title,
        "agent": agent_of(conversation),
        "folder": conversation.visit.folder,
        "model": conversation.serving.model,
        "last_active": datetime.fromtimestamp(conversation.visit.active).astimezone().isoformat(timespec="seconds"),
        "input": status.input,
        "output": status.output,
        "cache_read": status.cache_read,
        "cache_write": status.cache_write,
        "cache_share": hit_rate(status.cache_read, prompt),
        "compactions": conversation.totals.compactions,
        "trims": conversation.totals.trims,
        "estimated_seconds_saved": None if pace is None or status.cache_read is None else pace * status.cache_read,
        "side_requests": side.responses,
        "side_input": side.input if side.responses else 0,
        "side_output": side.output if side.responses else 0,
    }


_COLUMNS: list[tuple[str, str, Any]] = [
    ("id", "id", str),
    ("last active", "last_active", lambda moment: moment[:16].replace("T", " ")),
    ("agent", "agent", str),
    ("folder", "folder", abbreviate_home),
    ("↑", "input", tokens),
    ("↓", "output", tokens),
    ("R", "cache_read", tokens),
    ("cached", "cache_share", lambda share: f"{fixed(share, 1)}%"),
    ("compactions", "compactions", str),
    ("cuts", "trims", str),
    ("side", "side_requests", str),
    ("side ↑", "side_input", tokens),
]


def _print_table(rows: list[dict[str, Any]]) -> None:
    table = [[heading for heading, *_ in _COLUMNS]]
    table += [["?" if row[key] is None else show(row[key]) for _, key, show in _COLUMNS] for row in rows]
    widths = [max(map(width, column)) for column in zip(*table, strict=True)]
    for cells, title in zip(table, ["first message", *(row["title"] for row in rows)], strict=True):
        padded = [" " * (room - width(cell)) + cell for cell, room in zip(cells, widths, strict=True)]
        click.echo("  ".join([*padded, title]))


@click.command()
@conversation_argument
@click.option(
    "--older-than", metavar="AGE|DATE", callback=_to_time, help="All that were last active before, such as 30d."
)
def forget(name: str | None, older_than: float | None) -> None:
    """Delete what is stored of conversations.

    \b
    lcs forget 3fa85f64
    lcs forget --older-than 30d
    """
    if bool(name) == (older_than is not None):
        raise click.UsageError("Give either a conversation from `lcs usage`, or --older-than.")
    with opened_store() as store:
        forgotten = [find_conversation(store, name)] if older_than is None else store.inactive_since(older_than)
        related: dict[str, str] = {}
        for conversation in forgotten:
            related |= related_conversations(store, conversation)
        store.forget([conversation.id for conversation in forgotten])
        left = [
            f'"{other.title}" {reason}. `lcs forget {other.id}` deletes it.'
            for other_id, reason in related.items()
            if (other := store.get(other_id))
        ]
    click.echo(f"Forgot {counted(sum(not conversation.visit.side for conversation in forgotten), 'conversation')}.")
    for sentence in [*left, *related_files()] if forgotten else []:
        click.echo(f"Left: {sentence}", err=True)
