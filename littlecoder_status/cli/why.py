"""`lcs why` and `lcs report`."""

import click

from ..insight.balance import balance
from ..insight.incidents import Incident, how_it_ended, incidents
from ..insight.report import render_report
from ..insight.time_spent import time_spent
from ..insight.why import Finding, findings
from ..paths import expanded
from ..status import describe_speed
from ..text import about, printable
from .common import conversation_argument, find_conversation, opened_store


@click.command()
@conversation_argument
def why(name: str | None) -> None:
    """Explain how a run ended, what went wrong, and where the time went.

    \b
    lcs why
    lcs why 3fa8
    """
    with opened_store() as store:
        conversation = find_conversation(store, name, quiet=True)
        responses = store.responses(conversation.id)
        events = store.events(conversation.id)
        found = findings(store, conversation)
        click.echo(f'"{conversation.title}" ({conversation.id})')
        click.echo(printable(how_it_ended(conversation, responses, events)))
        _print_findings(found)
        _print_incidents(incidents(events))
        if responses and all(response.usage.cache_read is None for response in responses):
            click.echo("\nThis server reports no cached tokens, so misses cannot be seen.")
        elif not found:
            click.echo("\nNo cache miss has lately cost much.")
        _print_time_spent(time_spent(responses, events))
        click.echo(f"\nThe server's speed: {describe_speed(store.speed(conversation.id))}.")
        click.echo("\nWhat lcs did:")
        for sentence in balance(store, conversation) or ["It had nothing to compact or to read ahead."]:
            click.echo(f"  {sentence}")


def _print_findings(found: list[Finding]) -> None:
    for finding in found:
        click.echo(f"\n{finding.heading}\n  {printable(finding.detail)}")
        if finding.remedy:
            click.echo(f"  Remedy: {finding.remedy}")


def _print_incidents(found: list[Incident]) -> None:
    if found:
        click.echo("\nIncidents:")
    for incident in found:
        click.echo(f"  {incident.when}: {printable(incident.event.text)}")


def _print_time_spent(spent: dict[str, float]) -> None:
    if total := sum(spent.values()):
        click.echo(f"\nThe run took {about(total)}:")
        for name, seconds in spent.items():
            click.echo(f"  {name:<19}{about(seconds):>7}{seconds / total:>6.0%}")


@click.command()
@conversation_argument
@click.option("--output", metavar="FILE", help="Default: lcs-report-ID.html; - is standard output.")
@click.option("--with-text", is_flag=True, help="Add the title, the handovers and other quotes, which may be secret.")
def report(name: str | None, output: str | None, with_text: bool) -> None:
    """Write a conversation's charts as one HTML page.

    \b
    lcs report
    lcs report --output run.html 3fa8
    """
    with opened_store() as store:
        conversation = find_conversation(store, name)
        html = render_report(store, conversation, with_text=with_text)
    if output == "-":
        click.echo(html)
        return
    default = f"lcs-report-{conversation.id}.html"
    path = expanded(output or default)
    path = path / default if path.is_dir() or (output or "").endswith("/") else path
    try:
        path.touch(mode=0o600)  # it may quote the user's messages
        path.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise click.ClickException(f"Cannot write {path} ({error.strerror}). Choose another --output.") from None
    click.echo(f"Wrote {path}.")
