"""`lcs summary` and `lcs handover`."""

import time

import click

from ..line import ASSUMED_WINDOW
from ..store import Store
from ..store.events import Event, EventKind
from ..store.records import Conversation
from ..store.revisions import RevisionKind, Superseded
from ..text import printable_lines
from ..watchdog.bytes_per_token import MOST_BYTES_PER_TOKEN
from ..watchdog.handover.handover import corrected, from_what_is_stored
from ..watchdog.history.history import Handover
from ..watchdog.messages import byte_length
from ..watchdog.transcript.transcript import FIRST_MESSAGE
from ..watchdog.window import Window
from .common import (
    conversation_argument,
    conversation_to_change,
    find_conversation,
    opened_store,
    refuse_if_cleared,
    refuse_if_rewound,
)
from .editor import edit_text
from .ordering import order_and_wait

_UNCHANGED = "The summary is as it was."


@click.command()
@conversation_argument
@click.option("--edit", is_flag=True, help="Correct it in $VISUAL or $EDITOR.")
def summary(name: str | None, edit: bool) -> None:
    """Print the model's summary of the earlier turns, or correct it.

    \b
    lcs summary
    lcs summary --edit 3fa8
    """
    with opened_store() as store:
        conversation = conversation_to_change(store, name) if edit else find_conversation(store, name)
        refuse_if_rewound(name)
        refuse_if_cleared(conversation)
        handover = store.edits.handover(conversation)
        no_summary = f'"{conversation.title}" has no summary. `lcs compact` has one written.'
        if handover and handover.summary:
            click.echo(_edit_summary(store, conversation, handover) if edit else printable_lines(handover.summary))
        elif handover and handover.head and handover.start != FIRST_MESSAGE and not edit:
            click.echo(f"{no_summary} The model gets this record in the place of its finished tasks.", err=True)
            click.echo(printable_lines(handover.text))
        else:
            raise click.ClickException(no_summary)


def _edit_summary(store: Store, conversation: Conversation, handover: Handover) -> str:
    """Let the user edit the summary, store the result, and return the message for the user."""
    shown = printable_lines(handover.summary)
    text = edit_text(f"{shown}\n").strip()
    if text == shown:
        return _UNCHANGED
    if not text:
        raise click.ClickException(f"The text is empty. {_UNCHANGED} To be rid of it, run `lcs compact --undo`.")

    room = Window(conversation.serving.n_ctx or ASSUMED_WINDOW, None).summary * MOST_BYTES_PER_TOKEN
    if byte_length(text) > max(room, byte_length(shown)):
        raise _rejection(f"A summary may take {room} bytes in this window. Shorten it.", text)
    try:
        _store_correction(store, conversation.id, handover.summary, text)
    except Superseded:
        raise _rejection("The summary was replaced while you edited. Run `lcs summary --edit` again.", text) from None
    return "The model gets your summary from the next request on. The server then reads the history again."


def _store_correction(store: Store, conversation_id: str, old: str, new: str) -> None:
    """Replace the summary in every handover that has it. Raise Superseded if it is no longer the current one."""
    conversation = store.get(conversation_id)
    handover = store.edits.handover(conversation) if conversation else None
    if not conversation or conversation.pending == "clear" or not handover or handover.summary != old:
        raise Superseded
    turn = conversation.turns + 1
    current = store.revisions.lineage(conversation_id, conversation.revision)[0]
    correction = current.followed_by(RevisionKind.CORRECTION, turn)
    event = Event(turn, EventKind.CORRECTION, "You corrected it.", at=time.time())
    statements = store.edits.rewriting_all(conversation_id, lambda stored: corrected(stored, old, new))
    store.revisions.commit(conversation_id, correction, event, also=statements)


def _rejection(cause: str, text: str) -> click.ClickException:
    return click.ClickException(f"{cause} {_UNCHANGED} This was your text:\n\n{printable_lines(text)}")


@click.command()
@conversation_argument
def handover(name: str | None) -> None:
    """Print a text from which a new conversation can carry the work on.

    \b
    lcs handover
    lcs handover 3fa8 > handover.md

    The model writes a fresh summary for it. The conversation itself goes on as it was.
    """
    with opened_store() as store:
        conversation = find_conversation(store, name)
        refuse_if_rewound(name)
        refuse_if_cleared(conversation)
        if conversation.visit.metered_only:
            raise click.ClickException(f'lcs only meters "{conversation.title}". Ask the agent for a summary.')
        order = order_and_wait(store, conversation, "handover", "Writing a summary")
        if order.state == "failed":
            raise click.ClickException(order.text)
        text = order.text if order.state == "done" else _handover_from_store(store, conversation, order.text)
        click.echo(printable_lines(text))


def _handover_from_store(store: Store, conversation: Conversation, cause: str) -> str:
    """Return a handover made from the store alone, and explain on standard error what it lacks."""
    pins = store.pins.of(conversation.id)
    stored = store.edits.handover(conversation)
    stored = None if stored and (stored.is_clear or stored.start == FIRST_MESSAGE) else stored  # it hides nothing
    problem = f"lcs cannot have a fresh summary written, as {cause}"
    remedy = "Run it again while the conversation is open under lcs, after a reply."
    if not stored and not pins:
        raise click.ClickException(f"{problem}, and it stores no transcript. {remedy}")
    contents = "the last handover and the pins, but nothing that happened since" if stored else "only the pins"
    click.echo(f"{problem}. This text has {contents}. {remedy}", err=True)
    return from_what_is_stored(stored, pins)
