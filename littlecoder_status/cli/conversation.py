"""`lcs compact` and `lcs clear`."""

import click

from .common import chosen, conversation_argument, opened_store


@click.command()
@conversation_argument
def compact(name: str | None) -> None:
    """Compact a conversation at its next request."""
    with opened_store() as store:
        conversation = chosen(store, name)
        if conversation.visit.metered_only:
            raise click.ClickException(f'lcs only meters "{conversation.title}". Compact it in the agent.')
        store.ask_to_compact(conversation)
    click.echo(f'"{conversation.title}" will be compacted at its next request.')


@click.command()
@conversation_argument
def clear(name: str | None) -> None:
    """Zero the counters, rearm, and drop all before your last message."""
    with opened_store() as store:
        conversation = chosen(store, name)
        store.ask_to_clear(conversation)
    if conversation.visit.metered_only:
        click.echo(
            f'Zeroed the counters of "{conversation.title}". lcs only meters it, so clear its history in the agent.'
        )
    else:
        click.echo(f'Cleared "{conversation.title}": its next request starts at your last message.')
