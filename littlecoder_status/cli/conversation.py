"""`lcs compact` and `lcs clear`."""

import re

import click

from ..store import Store
from ..text import printable
from .common import chosen, conversation_argument, conversation_option, opened_store, with_prefix


@click.command()
@click.argument("words", metavar="[FOCUS]", nargs=-1)
@conversation_option
def compact(words: tuple[str, ...], name: str | None) -> None:
    """Summarise a conversation's history at its next request.

    \b
    lcs compact
    lcs compact "the failing test, and why it fails"
    lcs compact 3fa85f64

    FOCUS tells the summary what matters most. A conversation's id may come before it.
    """
    with opened_store() as store:
        if words and not name and _is_an_id(store, words[0]):
            name, words = words[0], words[1:]
        conversation, focus = chosen(store, name), printable(" ".join(words)).strip()
        if conversation.visit.metered_only:
            raise click.ClickException(f'lcs only meters "{conversation.title}". Compact it in the agent.')
        store.ask_to_compact(conversation, focus)
    with_focus = f", with the focus on: {focus}" if focus else "."
    click.echo(f'"{conversation.title}" will be compacted at its next request{with_focus}')


def _is_an_id(store: Store, word: str) -> bool:
    """A word such as "add" is a focus, although an id could start with it."""
    if re.fullmatch("[0-9a-f]{8}", word.strip().lower()):
        return True
    return bool(with_prefix(store, word)) and (len(word) >= 4 or not word.isalpha())


@click.command()
@conversation_argument
def clear(name: str | None) -> None:
    """Start again from your last message, and zero the counters.

    \b
    lcs clear
    lcs clear 3fa8
    """
    with opened_store() as store:
        conversation = chosen(store, name)
        store.ask_to_clear(conversation)
    if conversation.visit.metered_only:
        click.echo(
            f'Zeroed the counters of "{conversation.title}". lcs only meters it, so clear its history in the agent.'
        )
    else:
        click.echo(f'Cleared "{conversation.title}": its next request starts at your last message.')
