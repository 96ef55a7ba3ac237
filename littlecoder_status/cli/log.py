"""`lcs log`."""

from collections import Counter
from contextlib import suppress
from datetime import datetime

import click

from ..insight.actions import is_an_action, name_of
from ..store import Store
from ..store.events import Event
from ..text import printable
from .common import conversation_argument, find_conversation, opened_store, poll_conversation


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
            _print_actions(store.events(find_conversation(store, name).id))


def _print_actions(events: list[Event]) -> None:
    for event in filter(is_an_action, events):
        moment = f"{datetime.fromtimestamp(event.at):%H:%M:%S}"
        click.echo(f"{moment}  turn {event.turn:<4} {name_of(event):<11} {printable(event.text)}")


def _follow(store: Store, name: str | None) -> None:
    printed: Counter[str] = Counter()
    followed = None
    for conversation in poll_conversation(store, name):
        if conversation.id != followed:
            followed = conversation.id
            click.echo(f'Following "{conversation.title}" ({followed}).', err=True)
        events = store.events(followed, skip=printed[followed])
        printed[followed] += len(events)
        _print_actions(events)
