"""`lcs why` and `lcs report`."""

import click

from ..insight.report import report as page
from ..insight.time_spent import time_spent
from ..insight.why import Finding, misses, setbacks, signals
from ..paths import expanded
from ..text import about, printable
from .common import chosen, conversation_argument, opened_store

MOST_MISSES = 20


@click.command()
@conversation_argument
def why(name: str | None) -> None:
    """Explain what went wrong, and where the time went.

    \b
    lcs why
    lcs why 3fa8
    """
    with opened_store() as store:
        conversation = chosen(store, name, quiet=True)
        responses, events = store.responses(conversation.id), store.events(conversation.id)
    click.echo(f'"{conversation.title}" ({conversation.id})')
    _print(setbacks(events))
    _print_the_time(time_spent(responses, events))
    lost = misses(conversation, events)
    if responses and all(response.usage.cache_read is None for response in responses):
        click.echo("\nThis server reports no cached tokens, so misses cannot be seen.")
    elif responses and not lost:
        click.echo("\nNo cache misses.")
    _print([*lost[:MOST_MISSES], *signals(conversation, responses, events)])
    if len(lost) > MOST_MISSES:
        click.echo(f"\nLeft out: {len(lost) - MOST_MISSES} smaller misses. `lcs report` marks them all.")


def _print(findings: list[Finding]) -> None:
    for finding in findings:
        click.echo(f"\n{finding.heading}\n  {printable(finding.cause)}")
        if finding.remedy:
            click.echo(f"  Remedy: {finding.remedy}")


def _print_the_time(spent: dict[str, float]) -> None:
    if total := sum(spent.values()):
        click.echo(f"\nThe run took {about(total)}:")
        for name, seconds in spent.items():
            click.echo(f"  {name:<19}{about(seconds):>7}{seconds / total:>6.0%}")


@click.command()
@conversation_argument
@click.option("--output", metavar="FILE", help="Default: lcs-report-ID.html; - is standard output.")
def report(name: str | None, output: str | None) -> None:
    """Write a conversation's charts as one HTML page.

    \b
    lcs report
    lcs report --output run.html 3fa8
    """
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
