"""Orders to the running proxy, and their progress on standard error."""

import sys
import time
from dataclasses import replace

import click

from ..store import Store
from ..store.orders import Order, OrderedCommand
from ..store.records import Conversation

POLL_SECONDS = 0.05
SECONDS_TO_TAKE_IT = 1.0
MAX_SILENT_SECONDS = 15.0


def order_and_wait(store: Store, conversation: Conversation, command: OrderedCommand, label: str) -> Order:
    """Give an order, and return it once it is done, declined or failed. `label` names the work for the user."""
    order_id = store.orders.give(conversation, command)
    started, shown = time.monotonic(), None
    try:
        while order := store.orders.get(order_id):
            if order.state not in ("given", "taken"):
                return order
            silence = time.time() - order.at
            if order.state == "given" and silence > SECONDS_TO_TAKE_IT:
                return replace(order, state="declined", text="no running proxy holds its history")
            if silence > MAX_SILENT_SECONDS:
                return replace(order, state="failed", text="The proxy stopped meanwhile. Start it again.")
            if order.state == "taken":
                shown = _show_progress(label, order.text, time.monotonic() - started, shown)
            time.sleep(POLL_SECONDS)
        raise click.ClickException("The conversation was forgotten meanwhile.")
    finally:
        store.orders.remove(order_id)
        if shown and sys.stderr.isatty():
            click.echo("\r\x1b[K", err=True, nl=False)


def _show_progress(label: str, progress: str, seconds: float, shown: str | None) -> str:
    """Show the progress, and return its text. A terminal gets a line that changes, and a pipe one line in all."""
    is_a_terminal = sys.stderr.isatty()
    text = f"{label}… {int(seconds)} s  {progress}" if is_a_terminal else f"{label}…"
    if text != shown:
        click.echo(f"\r\x1b[K{text}" if is_a_terminal else text, err=True, nl=not is_a_terminal)
    return text
