"""`lcs status`."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress

import click

from ..line import for_tmux
from ..run_folder import RunFolder
from ..status import PAUSE_REMEDY, as_json, status_of
from ..store import Store
from ..store.records import Conversation
from ..text import colour_allowed
from .common import (
    conversation_argument,
    current_conversation,
    find_conversation,
    json_object_option,
    line_for_stdout,
    opened_store,
    poll_conversation,
)


@click.command()
@conversation_argument
@json_object_option
@click.option("--tmux", is_flag=True, help="Print it for a tmux status bar: #(lcs status --tmux).")
@click.option("--watch", is_flag=True, help="Keep it up to date until Ctrl-C.")
def status(name: str | None, json_output: bool, tmux: bool, watch: bool) -> None:
    """Print the status line.

    \b
    lcs status
    lcs status --watch
    lcs status --json 3fa8
    """
    if json_output and tmux:
        raise click.UsageError("Choose --json or --tmux, not both.")

    def describe(conversation: Conversation) -> str:
        if json_output:
            return json.dumps(as_json(conversation, store.speed(conversation.id)))
        if tmux:
            return for_tmux(status_of(conversation, live=True), colour=colour_allowed())
        return line_for_stdout(status_of(conversation, live=watch))

    plain = not (json_output or tmux)
    with opened_store() as store:
        if watch:
            with suppress(KeyboardInterrupt):
                _watch(store, name, describe, in_place=plain and sys.stdout.isatty())
        elif tmux and not name:  # tmux's bar belongs to no folder and no run
            latest = store.latest()
            click.echo(describe(latest) if latest else "lcs: nothing yet; start with `lcs run`")
        elif plain and not name and (folder := RunFolder.own()) and not current_conversation(store):
            click.echo(line_for_stdout(folder.status))
        else:
            conversation = find_conversation(store, name, quiet=not plain)
            click.echo(describe(conversation))
            if plain:
                _print_notes(conversation)


def _print_notes(conversation: Conversation) -> None:
    """Print notes on the window and the watchdog to standard error, so that standard output is the line alone."""
    if conversation.serving.window_is_assumed:
        click.echo("The window is assumed: the server gave none. Set LITTLE_CODER_CONTEXT_WINDOW.", err=True)
    elif conversation.serving.n_ctx:
        click.echo(
            f"The window of {conversation.serving.n_ctx} tokens is from {conversation.serving.n_ctx_source}.", err=True
        )
    if conversation.proxy_watches is None:
        click.echo("No proxy is running for this conversation. Start one with `lcs run` or `lcs serve`.", err=True)
    elif conversation.watchdog == "paused":
        click.echo(f"Automatic compaction is paused. {PAUSE_REMEDY}", err=True)


def _watch(store: Store, name: str | None, describe: Callable[[Conversation], str], *, in_place: bool) -> None:
    shown = None
    try:
        for conversation in poll_conversation(store, name):
            if (text := describe(conversation)) != shown:
                shown = text
                click.echo(f"\r\x1b[K{text}" if in_place else text, nl=not in_place)
    finally:
        if in_place:
            click.echo()
