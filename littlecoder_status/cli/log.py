"""`lcs log`."""

import time
from collections import Counter
from contextlib import suppress
from datetime import datetime

import click

from ..insight.actions import is_an_action, name_of
from ..store import Store
from ..store.events import Event
from ..text import printable
from .common import NOTHING_YET, chosen, conversation_argument, current, opened_store

FOLLOW_SECONDS = 0.25


@click.command()
@conversation_argument
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines until Ctrl-C.")
def log(name: str | None, follow: bool) -> None:
    """List what lcs did to a conversation, and why.

    \b
    lcs log
    lcs log --follow
    lcs log 3fa8
    """
    with opened_store() as store:
        if follow:
            with suppress(KeyboardInterrupt):
                _follow(store, name)
        else:
            _print(store.events(chosen(store, name).id))


def _print(events: list[Event]) -> None:
    for event in filter(is_an_action, events):
        moment = f"{datetime.fromtimestamp(event.at):%H:%M:%S}"
        click.echo(f"{moment}  turn {event.turn:<4} {name_of(event):<11} {printable(event.text)}")


def _follow(store: Store, name: str | None) -> None:
    """Without a name, it goes along to whichever conversation is the current one."""
    if not store.latest():
        click.echo(NOTHING_YET, err=True)
    printed: Counter[str] = Counter()
    followed = None
    while True:
        if name or current(store):
            conversation = chosen(store, name, quiet=True)
            if conversation.id != followed:
                followed = conversation.id
                click.echo(f'Following "{conversation.title}" ({followed}).', err=True)
            events = store.events(followed, skip=printed[followed])
            printed[followed] += len(events)
            _print(events)
        time.sleep(FOLLOW_SECONDS)
