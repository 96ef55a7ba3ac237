"""Reads what a tool call asks for, as far as its name and its arguments show."""

import posixpath
import re
from typing import Any, NamedTuple

from ..messages import Call, Message
from ..profiles.profile import Profile, ToolRole
from .shell import FileUse, patched_files, understood

_PATH_KEYS = (
    "path",
    "file_path",
    "filePath",
    "filepath",
    "absolute_path",
    "notebook_path",
    "target_file",
    "filename",
    "file",
)
_LIST_KEYS = ("files", "paths", "file_paths", "filePaths", "edits")
_RANGE_KEYS = ("offset", "limit", "start_line", "end_line", "view_range")
_COMMAND_KEYS = ("command", "cmd", "commands", "script")
_FENCED = re.compile(r"```\w*\s*\n(.*?)\n?```\s*\Z", re.DOTALL)
_TAGGED = re.compile(r"<(\w+)>\s*(<\w+>.*)</\1>\s*\Z", re.DOTALL)

_SEARCHED_CHARACTERS = 20_000


class Action(NamedTuple):
    """A call that the model wrote as text, for an agent without tools."""

    name: str
    arguments: dict[str, Any]


class _NamedPath(NamedTuple):
    path: str
    has_range: bool


def action_of(reply: Message) -> Action | None:
    """Return the action at the end of a reply: a fenced command, or a call written in XML tags."""
    if fenced := _FENCED.search(reply.text):
        return Action("bash", {"command": fenced[1]})
    if tagged := _TAGGED.search(reply.text[-_SEARCHED_CHARACTERS:]):
        return Action(tagged[1], dict(re.findall(r"<(\w+)>\s*(.*?)\s*</\1>", tagged[2], re.DOTALL)))
    return None


def role_of(call: Call, profile: Profile) -> ToolRole:
    role = profile.tool(call.name).role
    return "read" if role == "edit" and call.parsed().get("command") == "view" else role  # some editors do both


def command_of(call: Call, profile: Profile) -> str | None:
    """Return the command line, or None if this is not a call to a shell."""
    if profile.tool(call.name).role != "shell":
        return None
    arguments = call.parsed()
    command = next((arguments[key] for key in _COMMAND_KEYS if key in arguments), "")
    if not isinstance(command, list):
        return str(command)
    words = [str(word) for word in command]
    if len(words) == 3 and words[1].startswith("-") and words[1].endswith("c"):  # bash -lc "…"
        return words[2]
    return "\n".join(words) if "commands" in arguments else " ".join(words)


def file_uses(call: Call, profile: Profile) -> list[FileUse]:
    """Return the files that the call reads or changes if it succeeds."""
    arguments = call.parsed()
    role = role_of(call, profile)
    if (command := command_of(call, profile)) is not None:
        return list(understood(command).files)
    if role == "read":
        return [FileUse(path, "partly read" if has_range else "read") for path, has_range in _paths_in(arguments)]
    if role != "edit":
        return []
    if paths := _paths_in(arguments):
        return [FileUse(path, "changed") for path, _ in paths]
    return patched_files("\n".join(value for value in arguments.values() if isinstance(value, str)))


def _paths_in(arguments: dict[str, Any]) -> list[_NamedPath]:
    """Return each path in the arguments, and whether a range of lines goes with it."""
    for key in _PATH_KEYS:
        path = arguments.get(key)
        if path and isinstance(path, str):
            has_range = any(arguments.get(range_key) for range_key in _RANGE_KEYS)
            return [_NamedPath(posixpath.normpath(path), has_range)]
    paths = []
    for key in _LIST_KEYS:
        entries = arguments.get(key)
        if isinstance(entries, list):
            for entry in entries:
                paths += _paths_in(entry if isinstance(entry, dict) else {"path": entry})
    return paths


def one_line(text: str, length: int) -> str:
    """Return the start of the text as one line of at most `length` characters."""
    words = " ".join(text[: length * 4].split())
    return words if len(words) <= length else words[: length - 1] + "…"


def label(call: Call, profile: Profile, length: int = 100) -> str:
    """Describe the call in a few words, such as `read src/app.py` or `pytest -q`."""
    files = file_uses(call, profile)
    command = command_of(call, profile)
    if command and understood(command).only_reads:
        spans = [f"{path}, lines {lines}" if lines else path for path, _, lines in files]
        return one_line("read " + "; ".join(spans), length)
    if command and not (files and command.startswith("apply_patch")):
        return one_line(command, length)
    subject = ", ".join(dict.fromkeys(_end_of(file.path, length * 2 // 3) for file in files))
    if not subject:
        subject = " ".join(str(value) for value in call.parsed().values() if isinstance(value, str))
    return one_line(f"{'apply_patch' if command else call.name} {subject}", length)


def _end_of(path: str, length: int) -> str:
    return path if len(path) <= length else "…" + path[-length:]
