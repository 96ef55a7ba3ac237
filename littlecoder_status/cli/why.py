"""`lcs why` and `lcs report`."""

import click

from ..insight.report import report as page
from ..insight.why import misses, signals
from ..settings import expanded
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
@click.option("--output", metavar="FILE", help="Default: lcs-report-ID.html; - is standard output.")
def report(name: str | None, output: str | None) -> None:
    """Write a conversation's charts and summaries as one HTML page."""
    with opened_store() as store:
        conversation = chosen(store, name)
        html = page(store, conversation)
    if output == "-":
        click.echo(html)
        return
    default = f"lcs-report-{conversation.id}.html"
    path = expanded(output or default)
    path = path / default if path.is_dir() or (output or "").endswith("/") else path
    try:
        path.touch(mode=0o600)  # it quotes the user's messages
        path.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise click.ClickException(f"Cannot write {path} ({error.strerror}). Choose another --output.") from None
    click.echo(f"Wrote {path}.")
