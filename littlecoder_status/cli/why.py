"""`lcs why` and `lcs report`."""

from pathlib import Path

import click

from ..insight.report import report as page
from ..insight.why import misses, signals
from .common import chosen, conversation_argument, opened_store

MOST_MISSES = 20


@click.command()
@conversation_argument
def why(name: str | None) -> None:
    """Explain a conversation's cache misses, costliest first."""
    with opened_store() as store:
        conversation = chosen(store, name)
        responses, events = store.responses(conversation.id), store.events(conversation.id)
    lost = misses(events)
    click.echo(f'"{conversation.title}" ({conversation.id})')
    if responses and all(response.usage.cache_read is None for response in responses):
        click.echo("\nThis server reports no cached tokens, so misses cannot be seen.")
    elif not lost:
        click.echo("\nNo cache misses.")
    for finding in [*lost[:MOST_MISSES], *signals(conversation, responses, events)]:
        click.echo(f"\n{finding.heading}\n  {finding.cause}\n  Remedy: {finding.remedy}")
    if len(lost) > MOST_MISSES:
        click.echo(f"\nLeft out: {len(lost) - MOST_MISSES} smaller misses. `lcs report` marks them all.")


@click.command()
@conversation_argument
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: lcs-report-ID.html.")
def report(name: str | None, output: Path | None) -> None:
    """Write a conversation's charts and summaries as one HTML page."""
    with opened_store() as store:
        conversation = chosen(store, name)
        html = page(store, conversation)
    output = (output or Path(f"lcs-report-{conversation.id}.html")).expanduser()
    try:
        output.touch(mode=0o600)  # it quotes the user's messages
        output.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise click.ClickException(f"Cannot write {output} ({error.strerror}). Choose another --output.") from None
    click.echo(f"Wrote {output}.", err=not output.is_file())
