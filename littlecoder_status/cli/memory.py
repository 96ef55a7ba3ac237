"""`lcs pin`, `lcs unpin` and `lcs recall`."""

from collections.abc import Callable

import click

from ..line import ASSUMED_WINDOW
from ..run_folder import RunFolder
from ..store import Store
from ..store.records import Conversation
from ..text import excerpt, printable
from ..watchdog.messages import byte_length
from ..watchdog.window import Window
from .common import conversation_option, conversation_to_change, find_conversation, opened_store


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@conversation_option
def pin(words: tuple[str, ...], name: str | None) -> None:
    """Have the model always read a text, or list the pins.

    \b
    lcs pin "The staging database is read-only."
    lcs pin
    """
    text = " ".join(words).strip()
    if words and not text:
        raise click.UsageError("The text is empty. Give what to keep, or nothing to list the pins.")
    with opened_store() as store:
        conversation, folder, pins = _find_pins(store, name, conversation_to_change if text else find_conversation)
        place = _name_for_user(conversation)
        if not text:
            click.echo(_numbered_list(pins) or f"{place} has no pins. Add one with `lcs pin TEXT`.")
            return
        if conversation and conversation.visit.metered_only:
            raise click.ClickException(f'lcs only meters "{conversation.title}", so a pin would never be shown.')
        window = conversation.serving.n_ctx if conversation else folder and folder.status.n_ctx
        room = Window(window or ASSUMED_WINDOW, None).pin_bytes
        if sum(map(byte_length, {*pins, text})) > room:
            raise click.ClickException(
                f"Pins may take {room} bytes in this window. Shorten it, or `lcs unpin` another."
            )
        if conversation:
            store.pins.add(conversation.id, text)
        elif folder:
            folder.set_waiting_pins([*folder.waiting_pins, text])
    place = place if conversation else place.lower()
    click.echo(f"Pinned in {place}. The model reads it from its next request on.")


def _name_for_user(conversation: Conversation | None) -> str:
    return f'"{conversation.title}"' if conversation else "This run's next conversation"


def _find_pins(
    store: Store, name: str | None, choose: Callable[[Store, str | None], Conversation]
) -> tuple[Conversation | None, RunFolder | None, tuple[str, ...]]:
    """Return the conversation, the run's folder, and the pins of both. Pins wait there until a conversation begins."""
    folder = None if name else RunFolder.own()
    conversation = folder.conversation(store) if folder else choose(store, name)
    stored = store.pins.of(conversation.id) if conversation else ()
    return conversation, folder, tuple(dict.fromkeys([*stored, *(folder.waiting_pins if folder else ())]))


@click.command()
@click.argument("words", metavar="[NUMBER|TEXT]", nargs=-1)
@conversation_option
def unpin(words: tuple[str, ...], name: str | None) -> None:
    """Remove a pin, by its number or by a part of its text.

    \b
    lcs unpin 2
    lcs unpin staging
    """
    with opened_store() as store:
        conversation, folder, pins = _find_pins(store, name, conversation_to_change)
        if not pins:
            raise click.ClickException(f"{_name_for_user(conversation)} has no pins.")
        matches = _matching_pins(pins, " ".join(words).strip())
        if len(matches) != 1:
            raise click.ClickException(f"That does not name one pin. Give its number:\n{_numbered_list(pins)}")
        if conversation:
            store.pins.remove(conversation.id, matches[0])
        if folder:
            folder.set_waiting_pins([text for text in folder.waiting_pins if text != matches[0]])
    click.echo(f'Unpinned "{excerpt(matches[0], 60)}". The model is told at its next request.')


def _matching_pins(pins: tuple[str, ...], given: str) -> list[str]:
    """Return the pins that `given` could mean: by number, by the whole text, or by a part of it."""
    numbered = {str(number): text for number, text in enumerate(pins, 1)}
    if given in numbered:
        return [numbered[given]]
    if given in pins:
        return [given]
    return [] if given.isdigit() else [text for text in pins if given.casefold() in text.casefold()]


def _numbered_list(pins: tuple[str, ...]) -> str:
    return "\n".join(f"{number}. {printable(text)}" for number, text in enumerate(pins, 1))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1)
def recall(words: tuple[str, ...]) -> None:
    """For the model: get hidden lines back.

    \b
    lcs recall database port
    """
    click.echo(
        "If the model ran this, lcs answers it: the model gets the hidden lines that match, in the place of this text, "
        "and `lcs log` lists the recall.\n"
        "If you ran it yourself, ask the model to. lcs stores no history, so only a request can be searched."
    )
