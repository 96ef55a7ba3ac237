"""What a tool call asks for, as far as its name and its arguments show."""

import posixpath
import re
from typing import Any

from .messages import Call, Message
from .profiles.profile import Profile, ToolRole
from .shell import FileUse, patched_files, understood

_PATH_KEYS = ("path", "file_path", "filePath", "absolute_path", "notebook_path", "target_file", "filename", "file")
_LIST_KEYS = ("files", "paths", "file_paths", "filePaths", "edits")
_RANGE_KEYS = ("offset", "limit", "start_line", "end_line", "view_range")
_COMMAND_KEYS = ("command", "cmd", "commands", "script")
_FENCED = re.compile(r"```\w*\s*\n(.*?)\n?```\s*\Z", re.DOTALL)
_TAGGED = re.compile(r"<(\w+)>\s*(<\w+>.*)</\1>\s*\Z", re.DOTALL)


def action_of(reply: Message) -> tuple[str, dict[str, Any]] | None:
    """The name and arguments of what a reply asks of an agent without tools."""
    if fenced := _FENCED.search(reply.text):
        return "bash", {"command": fenced[1]}
    if tagged := _TAGGED.search(reply.text[-20_000:]):
        return tagged[1], dict(re.findall(r"<(\w+)>\s*(.*?)\s*</\1>", tagged[2], re.DOTALL))
    return None


def role_of(call: Call, profile: Profile) -> ToolRole:
    role = profile.tool(call.name).role
    return "read" if role == "edit" and call.parsed().get("command") == "view" else role  # some editors do both


def command_of(call: Call, profile: Profile) -> str | None:
    """The command line, if this is a call to a shell."""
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
    """The files that the call reads or changes, if it works."""
    arguments, role = call.parsed(), role_of(call, profile)
    if (command := command_of(call, profile)) is not None:
        return list(understood(command).files)
    if role == "read":
        return [FileUse(path, "partly read" if ranged else "read") for path, ranged in _paths_in(arguments)]
    if role != "edit":
        return []
    if paths := _paths_in(arguments):
        return [FileUse(path, "changed") for path, _ in paths]
    return patched_files("\n".join(value for value in arguments.values() if isinstance(value, str)))


def _paths_in(arguments: dict[str, Any]) -> list[tuple[str, bool]]:
    """Each path, and whether a range of lines goes with it."""
    for key in _PATH_KEYS:
        if arguments.get(key) and isinstance(arguments[key], str):
            return [(posixpath.normpath(arguments[key]), any(arguments.get(range_key) for range_key in _RANGE_KEYS))]
    paths = []
    for key in _LIST_KEYS:
        for entry in arguments[key] if isinstance(arguments.get(key), list) else []:
            paths += _paths_in(entry if isinstance(entry, dict) else {"path": entry})
    return paths


def one_line(text: str, length: int) -> str:
    words = " ".join(text[: length * 4].split())
    return words if len(words) <= length else words[: length - 1] + "…"


def label(call: Call, profile: Profile, length: int = 100) -> str:
    """The call in a few words, such as `read src/app.py` or `pytest -q`."""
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
