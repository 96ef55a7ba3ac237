"""Runs `lcs` commands, several at a time if need be. This is the only file that knows how lcs words things."""

import json
import re
import threading
from dataclasses import dataclass

import click

from littlecoder_status.cli import lcs as commands

_THREAD = threading.local()
_LOG_LINE = re.compile(r"\S+ +turn \d+ +(.*)")


@dataclass(frozen=True)
class Output:
    text: str
    refused: bool = False
    """The command ended with exit code 1, and the text is its error."""


def echo(message="", err=False, **_):
    """Stands in for `click.echo`, since click's own test runner cannot tell the output of two threads apart."""
    if not err:
        _THREAD.lines.append(str(message))


def edit(text, **_):
    """Stands in for `click.edit`."""
    return _THREAD.editor(text)


def run(*arguments, editor=None):
    _THREAD.lines = []
    _THREAD.editor = editor
    try:
        commands.main(list(arguments), "lcs", standalone_mode=False)
    except click.ClickException as error:
        assert error.exit_code == 1, f"`lcs {' '.join(arguments)}` was not understood: {error.message}"
        return Output(error.message, refused=True)
    return Output("\n".join(_THREAD.lines))


def usage():
    """Return each conversation's totals, by its id."""
    return {row["id"]: row for row in json.loads(run("usage", "--json").text)}


def log(conversation):
    """Return the lines of the log without their times and turns, so that each begins with its kind."""
    return _LOG_LINE.findall(run("log", conversation).text)


def is_a_compaction(line):
    return line.startswith("compaction") and not is_a_cancellation(line)


def is_a_cut(line):
    return line.startswith("cut")


def is_a_cancellation(text):
    """True if a line of the log or a command says that a compaction which was asked for is not made now."""
    return text.startswith(("skip", "no summary")) or "cancel" in text.lower()


def is_a_promise(text):
    """True if `lcs compact` has left the compaction to the next request."""
    return "next request" in text


def percent_after(text):
    """Return the share of the window that is in use after a compaction or an undo, as its message states it."""
    stated = re.search(r"(?:to|about) (?:an estimated )?([\d.]+)%", text)
    assert stated, f"No size is stated in: {text}"
    return float(stated[1])
