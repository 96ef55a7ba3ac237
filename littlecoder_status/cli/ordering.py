"""Has the running proxy do something now, and shows how far it is."""

import sys
import time
from dataclasses import replace

import click

from ..store import Store
from ..store.orders import Order, OrderedCommand
from ..store.records import Conversation

POLL_SECONDS = 0.05
SECONDS_TO_TAKE_IT = 1.0
LONGEST_SILENCE = 15.0


def ordered(store: Store, conversation: Conversation, command: OrderedCommand, doing: str) -> Order:
    """The order once it is done, declined or failed. `doing` names the work for the user."""
    name, started, shown = store.orders.give(conversation, command), time.monotonic(), None
    try:
        while order := store.orders.get(name):
            if order.state not in ("given", "taken"):
                return order
            silence = time.time() - order.at
            if order.state == "given" and silence > SECONDS_TO_TAKE_IT:
                return replace(order, state="declined", answer="no running proxy holds its history")
            if silence > LONGEST_SILENCE:
                return replace(order, state="failed", answer="The proxy stopped meanwhile. Start it again.")
            if order.state == "taken":
                shown = _show(doing, order.answer, time.monotonic() - started, shown)
            time.sleep(POLL_SECONDS)
        raise click.ClickException("The conversation was forgotten meanwhile.")
    finally:
        store.orders.remove(name)
        if shown and sys.stderr.isatty():
            click.echo("\r\x1b[K", err=True, nl=False)


def _show(doing: str, progress: str, seconds: float, shown: str | None) -> str:
    """A terminal gets one line that changes, and a pipe gets one line in all."""
    is_a_terminal = sys.stderr.isatty()
    text = f"{doing}… {int(seconds)} s  {progress}" if is_a_terminal else f"{doing}…"
    if text != shown:
        click.echo(f"\r\x1b[K{text}" if is_a_terminal else text, err=True, nl=not is_a_terminal)
    return text
