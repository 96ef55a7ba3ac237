"""`lcs compact` and `lcs clear`."""

import click

from .common import chosen, opened_store


@click.command()
def compact() -> None:
    """Compact the conversation at its next request."""
    with opened_store() as store:
        conversation = chosen(store)
        store.command(conversation, "compact")
    click.echo(f'"{conversation.title}" will be compacted at its next request.')


@click.command()
def clear() -> None:
    """Zero the counters, rearm, and drop all before your last message."""
    with opened_store() as store:
        conversation = chosen(store)
        store.command(conversation, "clear")
    click.echo(f'Cleared "{conversation.title}". Its next request starts at your last message.')
