"""`lcs status`."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import click

from ..line import ASSUMED
from ..status import PAUSE_REMEDY, as_json
from ..store import Store
from ..store.records import Conversation
from .common import NOTHING_YET, chosen, line_for_stdout, opened_store

WATCH_SECONDS = 0.25


@click.command()
@click.option("--json", "as_object", is_flag=True, help="Print one JSON object; unknown is null.")
@click.option("--watch", is_flag=True, help="Keep it up to date until Ctrl-C.")
def status(as_object: bool, watch: bool) -> None:
    """Print the status line of the conversation that was last active."""
    describe = (lambda conversation: json.dumps(as_json(conversation))) if as_object else line_for_stdout
    with opened_store() as store:
        if watch:
            with suppress(KeyboardInterrupt):
                _watch(store, describe, in_place=sys.stdout.isatty() and not as_object)
            return
        conversation = chosen(store)
        click.echo(describe(conversation))
        if not as_object:
            _explain(conversation)


def _explain(conversation: Conversation) -> None:
    """On standard error, so that standard output is the line alone."""
    if conversation.n_ctx_source == ASSUMED:
        click.echo("The window is assumed: the server gave none. Set LITTLE_CODER_CONTEXT_WINDOW.", err=True)
    elif conversation.n_ctx:
        click.echo(f"The window of {conversation.n_ctx} tokens is from {conversation.n_ctx_source}.", err=True)
    if conversation.watchdog == "paused":
        click.echo(f"Automatic compaction is paused. {PAUSE_REMEDY}", err=True)


def _watch(store: Store, describe: Callable[[Conversation], str], *, in_place: bool) -> None:
    if not store.latest():
        click.echo(NOTHING_YET, err=True)
    shown = None
    try:
        while True:
            if (conversation := store.latest()) and (text := describe(conversation)) != shown:
                shown = text
                click.echo(f"\r\x1b[K{text}" if in_place else text, nl=not in_place)
            time.sleep(WATCH_SECONDS)
    finally:
        if in_place:
            click.echo()
