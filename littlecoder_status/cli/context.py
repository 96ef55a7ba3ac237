"""`lcs context`."""

import json
from dataclasses import asdict

import click

from ..insight.opening import opening_tokens, suggested_window, tool_groups
from ..insight.opening_text import describe_groups
from ..insight.parts import PARTS
from ..store.records import Contents, Conversation
from ..text import counted, fixed, printable_lines, tokens
from ..watchdog.history.history import Handover
from .common import conversation_argument, find_conversation, json_object_option, opened_store

BAR_WIDTH = 60


@click.command()
@conversation_argument
@json_object_option
def context(name: str | None, json_output: bool) -> None:
    """Show what fills the window, and what was compacted.

    \b
    lcs context
    lcs context --json 3fa8
    """
    with opened_store() as store:
        conversation = find_conversation(store, name, quiet=True)
        contents = store.contents(conversation)
        handover = store.edits.handover(conversation) if contents and contents.parts.get("handover") else None
        dropped = store.edits.dropped_texts(conversation.id, contents.dropped) if contents else []
    groups = tool_groups(contents, conversation.visit.profile) if contents else None
    if json_output:
        shown = {
            "context_tokens": conversation.last_turn.context_tokens,
            "n_ctx": conversation.serving.n_ctx,
            "parts": contents and contents.parts,
            "parts_are_estimated": True,
            "largest": [asdict(item) for item in contents.largest] if contents else None,
            "handover": handover and handover.text,
            "profile": conversation.visit.profile,
            "opening_tokens": contents and opening_tokens(contents),
            "tool_groups": None if groups is None else [asdict(group) for group in groups],
            "suggested_n_ctx": contents and suggested_window(contents, conversation.serving.n_ctx),
        }
        click.echo(json.dumps(shown))
        return
    click.echo(f'"{conversation.title}" ({conversation.id})')
    if conversation.visit.profile:
        click.echo(f"lcs reads it with the profile {conversation.visit.profile}.")
    if not contents:
        click.echo("What fills its window is not known until the server reports the size of its next response.")
        return
    _print_parts(conversation, contents)
    click.echo("\nThe largest items:")
    for item in contents.largest:
        click.echo(f"{'~' + tokens(item.tokens):>8}  {item.part:<7} {item.label}")
    if groups:
        click.echo("\nThe tools, by MCP server or prefix:")
        click.echo("\n".join(describe_groups(groups)))
    _suggest_larger_window(conversation, contents)
    _print_compacted(handover, dropped)


def _suggest_larger_window(conversation: Conversation, contents: Contents) -> None:
    if larger := suggested_window(contents, conversation.serving.n_ctx):
        window = "the assumed window" if conversation.serving.window_is_assumed else "the window"
        size = tokens(opening_tokens(contents))
        click.echo(f"\nThe system prompt and the tools take ~{size} tokens, which is over a third of {window}.")
        click.echo(f"A window of {larger} would serve: for llama-server that is `-c {larger}`, with one slot.")


def _print_compacted(handover: Handover | None, dropped: list[str]) -> None:
    if handover:
        made = "" if handover.summary or handover.is_clear else "Finished tasks were folded, with no summary. "
        click.echo(f"\n{made}In the place of the earlier turns, the model got this handover:\n")
        click.echo(printable_lines(handover.text))
    if dropped:
        click.echo(f"\nIn the place of {counted(len(dropped), 'old output')}, the model got:\n")
        click.echo(printable_lines("\n".join(dropped)))
    if not handover and not dropped:
        click.echo("\nNothing in it is compacted.")


def _print_parts(conversation: Conversation, contents: Contents) -> None:
    used = sum(contents.parts.values())
    window = conversation.serving.n_ctx or used
    size = f"an assumed {window}" if conversation.serving.window_is_assumed else window
    click.echo(f"{used} of {size} tokens are in use. The shares, marked ~, are estimated from their bytes.\n")
    click.echo(f"[{_bar(contents.parts, max(window, used))}]\n")
    for part, (letter, meaning) in PARTS.items():
        if count := contents.parts.get(part):
            click.echo(f"{letter}  {part:<9}{'~' + tokens(count):>7}{'~' + fixed(count / window * 100):>6}%  {meaning}")
    free = max(window - used, 0)
    click.echo(f".  {'free':<9}{tokens(free):>7}{fixed(free / window * 100):>6}%")


def _bar(parts: dict[str, int], window: int) -> str:
    bar, so_far = "", 0
    for part, legend in PARTS.items():
        so_far += parts.get(part, 0)
        bar = bar.ljust(round(so_far / window * BAR_WIDTH), legend.letter)
    return bar.ljust(BAR_WIDTH, ".")
