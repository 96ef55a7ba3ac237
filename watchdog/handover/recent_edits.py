"""Finds the text that the model wrote most recently. Its next edit often changes that, and has to quote it exactly."""

import posixpath
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from .. import prompts
from ..history.history import History
from ..history.steps import Step, steps_of
from ..messages import byte_length, memoised
from ..transcript.calls import file_uses
from .budget import Form, Keep, Rank

SHORTEST_TEXT = 60
_NEW_TEXT_KEYS = ("content", "after", "file_text")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: (.+)\n", re.MULTILINE)


class _Written(NamedTuple):
    """A text that the model put in the place of another."""

    path: str
    old: str
    new: str


class _Change(NamedTuple):
    """One change to a file. Changes sort by their age."""

    number: int
    at: int
    path: str
    edit: _Written | None
    """None if we cannot follow the change, so that it may have overtaken anything in the file."""


def recent_edits(history: History, room: int) -> Iterator[Keep]:
    """Yield the newest hidden texts that fit the room, oldest first. Each is as the model's later edits left it."""
    texts: dict[int, _Written] = {}
    for changes in memoised(history.memo, (recent_edits, history.origin), lambda: _changes_by_file_name(history)):
        if changes[0].at >= history.start:
            break
        texts |= _current_texts(changes, history.start)

    chosen = []
    free = room
    for _, text in sorted(texts.items(), reverse=True):
        if SHORTEST_TEXT <= len(text.new) <= free:
            section = f"{prompts.WRITTEN.format(path=text.path)}\n{text.new}"
            if byte_length(section) <= min(free, room * 2 // 5):
                chosen.append(Keep("edit", (Form(Rank.EDITS, section),), is_optional=True))
                free -= byte_length(section)
    yield from reversed(chosen)


def _changes_by_file_name(history: History) -> list[list[_Change]]:
    """Return a list of changes for each file name. Paths that end in different names cannot be one file."""
    changes: dict[str, list[_Change]] = {}
    numbers = count()
    for step in steps_of(history, history.origin, len(history.messages)):
        edits = list(_edits_of(step)) if step.role == "edit" and step.verdict == "done" else []
        unknown = set(step.changed_paths) - {edit.path for edit in edits}
        for path, edit in [*((path, None) for path in unknown), *((edit.path, edit) for edit in edits)]:
            changes.setdefault(posixpath.basename(path), []).append(_Change(next(numbers), step.at, path, edit))
    return list(changes.values())


def _current_texts(changes: list[_Change], start: int) -> dict[int, _Written]:
    """Return the texts from before the index `start` that are still in their files, by the number of their change.

    A text that holds all that an edit replaced gets that edit too. One that the edit overlaps is out of date.
    """
    texts: dict[int, _Written] = {}
    for change in changes:
        edit = newest = change.edit
        for number, text in list(texts.items()):
            if not _may_be_one_file(text.path, change.path) or (edit and _leaves_alone(edit, text)):
                continue
            del texts[number]
            if edit and edit.old and text.path == edit.path and text.new.count(edit.old) == 1:
                newest = text._replace(new=text.new.replace(edit.old, edit.new))
        if newest and change.at < start:
            texts[change.number] = newest
    return texts


def _leaves_alone(edit: _Written, text: _Written) -> bool:
    if not edit.old or edit.old in text.new:
        return False
    lines = [line for line in _distinctive_lines(edit.old) if line in text.new]  # far quicker than splitting each text
    return not lines or _distinctive_lines(text.new).isdisjoint(lines)


def _may_be_one_file(one: str, other: str) -> bool:
    return one == other or f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")


def _distinctive_lines(text: str) -> set[str]:
    """Return the lines that are long enough to identify a place. A closing brace could be anywhere."""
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
    _, *parts = _PATCHED_FILE.split(patch)
    for path, changes in zip(parts[::2], parts[1::2], strict=True):
        for hunk in re.split(r"^@@.*\n", changes, flags=re.MULTILINE):
            old = "\n".join(line[1:] for line in hunk.splitlines() if line.startswith(("-", " ")))
            new = "\n".join(line[1:] for line in hunk.splitlines() if line.startswith(("+", " ")))
            if old or new:
                yield _Written(path.strip(), old, new)
