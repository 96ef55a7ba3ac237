"""`lcs compact` and `lcs clear`."""

import re

import click

from ..store import Store
from ..store.records import Conversation
from ..text import printable
from .common import (
    conversation_argument,
    conversation_option,
    conversation_to_change,
    is_rewound,
    opened_store,
    refuse_if_cleared,
    with_prefix,
)
from .ordering import order_and_wait
from .undo import undo_compaction


@click.command()
@click.argument("words", metavar="[FOCUS]", nargs=-1)
@conversation_option
@click.option("--undo", is_flag=True, help="Cancel a pending compaction, or take back the last one.")
def compact(words: tuple[str, ...], name: str | None, undo: bool) -> None:
    """Summarise a conversation's history.

    \b
    lcs compact
    lcs compact "the failing test, and why it fails"
    lcs compact 3fa85f64
    lcs compact --undo

    FOCUS tells the summary what matters most. A conversation's id may come before it. While the model is at work or
    no proxy is running, the compaction waits for the next request.
    """
    with opened_store() as store:
        if words and not name and _is_an_id(store, words[0]):
            name, words = words[0], words[1:]
        if undo and words:
            raise click.UsageError("--undo takes no focus. Name a conversation by its id from `lcs usage`.")
        conversation = conversation_to_change(store, name)
        if conversation.visit.metered_only:
            raise click.ClickException(f'lcs only meters "{conversation.title}". Compact it in the agent.')
        if undo:
            click.echo(undo_compaction(store, conversation, name))
        else:
            click.echo(_request_compaction(store, conversation, printable(" ".join(words)).strip(), name))


def _request_compaction(store: Store, conversation: Conversation, focus: str, name: str | None) -> str:
    """Have the conversation compacted, now or at its next request, and return the message for the user."""
    refuse_if_cleared(conversation)
    store.ask_to_compact(conversation, focus)
    with_focus = f", with the focus on: {focus}" if focus else "."
    why_later = "lcs has not seen this branch yet"
    if not is_rewound(name):
        order = order_and_wait(store, conversation, "compact", "Compacting")
        if order.state == "done":
            return f'Compacted "{conversation.title}" {order.text}{with_focus}'
        if order.state == "failed":
            store.command_done(conversation.id, "compact")
            raise click.ClickException(f"Nothing was compacted. {order.text}")
        why_later = order.text
        refuse_if_cleared(store.get(conversation.id) or conversation)
    return f'As {why_later}, "{conversation.title}" will be compacted at its next request{with_focus}'


def _is_an_id(store: Store, word: str) -> bool:
    """Return whether the word names a conversation. A short word such as "add" is a focus, even if it starts an id."""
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
        conversation = conversation_to_change(store, name)
        store.ask_to_clear(conversation)
    if conversation.visit.metered_only:
        click.echo(
            f'Zeroed the counters of "{conversation.title}". lcs only meters it, so clear its history in the agent.'
        )
    else:
        cancelled = " The pending compaction is cancelled." if conversation.pending == "compact" else ""
        click.echo(f'Cleared "{conversation.title}": its next request starts at your last message.{cancelled}')
