"""Finds the text that the model wrote most recently. Its next edit often changes that, and has to quote it exactly."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import prompts
from ..history.history import History
from ..history.steps import Step, steps_of
from ..messages import byte_length
from ..transcript.calls import file_uses
from .budget import Form, Keep, Rank

SHORTEST_TEXT = 60
_NEW_TEXT_KEYS = ("content", "after", "file_text")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: (.+)\n", re.MULTILINE)


class _Written(NamedTuple):
    path: str
    old: str
    new: str


def recent_edits(history: History, room: int) -> Iterator[Keep]:
    """Yield the newest hidden texts that fit the room, oldest first. Each is as the model's later edits left it."""
    hidden: list[_Written] = []
    for step in steps_of(history, history.origin, len(history.messages)):
        changed = {file.path for file in step.files if "changed" in file.use}
        edits = list(_edits_of(step)) if step.role == "edit" and step.verdict == "done" else []
        # A change that we cannot follow may have overtaken anything in that file.
        unknown = changed - {edit.path for edit in edits}
        hidden = [text for text in hidden if not any(_may_be_one_file(text.path, path) for path in unknown)]
        for edit in edits:
            hidden = _after(edit, hidden, is_hidden=step.at < history.start)

    chosen = []
    free = room
    for text in reversed(hidden):
        section = f"{prompts.WRITTEN.format(path=text.path)}\n{text.new}"
        if len(text.new) >= SHORTEST_TEXT and byte_length(section) <= min(free, room * 2 // 5):
            chosen.append(Keep("edit", (Form(Rank.EDITS, section),), is_optional=True))
            free -= byte_length(section)
    yield from reversed(chosen)


def _after(edit: _Written, texts: list[_Written], *, is_hidden: bool) -> list[_Written]:
    """A text that holds all that the edit replaced gets the edit too. One that it overlaps is out of date."""
    kept = []
    newest = edit
    for text in texts:
        if not _may_be_one_file(text.path, edit.path):
            kept.append(text)
        elif edit.old and text.path == edit.path and text.new.count(edit.old) == 1:
            newest = text._replace(new=text.new.replace(edit.old, edit.new))
        elif edit.old and edit.old not in text.new and _telling_lines(edit.old).isdisjoint(_telling_lines(text.new)):
            kept.append(text)
    return [*kept, newest] if is_hidden else kept


def _may_be_one_file(one: str, other: str) -> bool:
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")


def _telling_lines(text: str) -> set[str]:
    """A closing brace, or another short line, stands in many places."""
    return {line.strip() for line in text.splitlines() if len(line.strip()) > 12}


def _edits_of(step: Step) -> Iterator[_Written]:
    arguments = step.call.parsed()
    for patch in arguments.values():
        if isinstance(patch, str) and patch.lstrip().startswith("*** Begin Patch"):
            yield from _hunks_of(patch)
            return
    files = file_uses(step.call, step.profile)
    edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
    for edit in edits if len(files) == 1 else []:
        if isinstance(edit, dict) and (new := _text_in(edit, "new", _NEW_TEXT_KEYS)) is not None:
            yield _Written(files[0].path, _text_in(edit, "old", ("before",)) or "", new)


def _text_in(edit: dict[str, Any], prefix: str, keys: tuple[str, ...]) -> str | None:
    for key, value in edit.items():
        if isinstance(value, str) and (key.startswith(prefix) or key in keys):
            return value
    return None


def _hunks_of(patch: str) -> Iterator[_Written]:
    _, *pieces = _PATCHED_FILE.split(patch)
    for path, changes in zip(pieces[::2], pieces[1::2], strict=True):
        for hunk in re.split(r"^@@.*\n", changes, flags=re.MULTILINE):
            old = "\n".join(line[1:] for line in hunk.splitlines() if line.startswith(("-", " ")))
            new = "\n".join(line[1:] for line in hunk.splitlines() if line.startswith(("+", " ")))
            if old or new:
                yield _Written(path.strip(), old, new)
