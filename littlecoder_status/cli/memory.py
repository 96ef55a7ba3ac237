"""`lcs pin`, `lcs unpin` and `lcs recall`."""

import click

from ..line import ASSUMED_WINDOW
from ..text import excerpt, printable
from ..watchdog.messages import byte_length
from ..watchdog.window import Window
from .common import chosen, conversation_option, opened_store


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@conversation_option
def pin(words: tuple[str, ...], name: str | None) -> None:
    """Keep a text through every compaction, or list the pins.

    \b
    lcs pin "The staging database is read-only."
    lcs pin

    The model gets a new pin at the next compaction, so that the server's cache is not lost for it.
    """
    text = " ".join(words).strip()
    if words and not text:
        raise click.UsageError("The text is empty. Give what to keep, or nothing to list the pins.")
    with opened_store() as store:
        conversation = chosen(store, name)
        pins = store.edits.pins(conversation.id)
        if not text:
            click.echo(_listed(pins) or f'"{conversation.title}" has no pins. Add one with `lcs pin TEXT`.')
            return
        if conversation.visit.metered_only:
            raise click.ClickException(f'lcs only meters "{conversation.title}", so a pin would never be shown.')
        room = Window(conversation.serving.n_ctx or ASSUMED_WINDOW, None).pin_bytes
        if sum(map(byte_length, {*pins, text})) > room:
            raise click.ClickException(
                f"Pins may take {room} bytes in this window. Shorten it, or `lcs unpin` another."
            )
        store.edits.pin(conversation.id, text)
    click.echo(f'Pinned in "{conversation.title}". The model gets it with every compaction, from the next one on.')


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
        conversation = chosen(store, name)
        pins = store.edits.pins(conversation.id)
        if not pins:
            raise click.ClickException(f'"{conversation.title}" has no pins.')
        meant = _meant(pins, " ".join(words).strip())
        if len(meant) != 1:
            raise click.ClickException(f"That does not name one pin. Give its number:\n{_listed(pins)}")
        store.edits.unpin(conversation.id, meant[0])
    click.echo(f'Unpinned "{excerpt(meant[0], 60)}". The next compaction will not have it.')


def _meant(pins: tuple[str, ...], given: str) -> list[str]:
    numbered = {str(number): text for number, text in enumerate(pins, 1)}
    if given in numbered:
        return [numbered[given]]
    if given in pins:
        return [given]
    return [] if given.isdigit() else [text for text in pins if given.casefold() in text.casefold()]


def _listed(pins: tuple[str, ...]) -> str:
    return "\n".join(f"{number}. {printable(text)}" for number, text in enumerate(pins, 1))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1)
def recall(words: tuple[str, ...]) -> None:
    """For the model: get hidden lines back.

    \b
    lcs recall database port
    """
    click.echo(
        "`lcs recall WORDS` is for the model to run in its own shell. When the result comes through the proxy, "
        "lcs puts the best-matching hidden lines of that conversation in the place of this text.\n"
        "lcs does not store the history, so there is nothing to search from here. Ask your agent to run it."
    )
