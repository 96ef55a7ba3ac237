"""Reads what a tool call asks for, as far as its name and its arguments show."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable
from typing import Any

from ..messages import Call, Message
from ..profiles.names import REMOVE
from ..profiles.profile import Profile, ToolRole, compiled
from .shell import CommandLine, FileUse, patched_files, understood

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
_FOLDER_KEYS = ("workdir", "cwd", "directory", "dir_path", "working_dir", "working_directory", "workingDirectory")
_WINDOWS_SHELL = re.compile(r"(?i)power_?shell|pwsh|(?:^|[\\/])cmd(?:\.exe)?$")
_WHOLE_PATH = re.compile(r"(?:[A-Za-z]:)?/")
_SHELL = re.compile(r"(?:.*[\\/])?(?:\w*sh|powershell)(?:\.exe)?")
_PROFILES_WITH_OFFSETS_FROM_ZERO = ("qwen-code",)
_FENCED = re.compile(r"```\w*\s*\n(.*?)\n?```\s*\Z", re.DOTALL)
_TAGGED = re.compile(r"<(\w+)>\s*(<\w+>.*)</\1>\s*\Z", re.DOTALL)

_LEADING_CD = re.compile(r"""\A\s*cd +(?:"[^"]*"|'[^']*'|[^\s;&|]+) *&&\s*""")

_SEARCHED_CHARACTERS = 20_000


def action_of(reply: Message) -> Call | None:
    """Return the call that a reply ends in, for an agent without tools: a fenced command, or a call in XML tags."""
    if fenced := _FENCED.search(reply.text):
        return Call("", "bash", json.dumps({"command": fenced[1]}))
    if tagged := _TAGGED.search(reply.text[-_SEARCHED_CHARACTERS:]):
        return Call("", tagged[1], json.dumps(dict(re.findall(r"<(\w+)>\s*(.*?)\s*</\1>", tagged[2], re.DOTALL))))
    return None


def role_of(call: Call, profile: Profile) -> ToolRole:
    role = profile.tool(call.name).role
    return "read" if role == "edit" and call.parsed().get("command") == "view" else role  # some editors do both


def command_of(call: Call, profile: Profile) -> str | None:
    """Return the command line, or None if this is not a call to a shell."""
    if profile.tool(call.name).role != "shell":
        return None
    arguments = call.parsed()
    command = _command_in(arguments)
    if not isinstance(command, list):
        return str(command)
    words = [str(word) for word in command]
    if len(words) == 3 and _SHELL.fullmatch(words[0]) and re.fullmatch(r"-\w*c|-Command", words[1]):  # bash -lc "…"
        return words[2]
    return "\n".join(words) if "commands" in arguments else shlex.join(words)


def _command_in(arguments: dict[str, Any]) -> Any:
    return next((arguments[key] for key in _COMMAND_KEYS if key in arguments), "")


def command_line_of(call: Call, profile: Profile) -> CommandLine | None:
    """Return what the call's command does in the folder that the call names, or None if it is not a call to a shell."""
    text = command_of(call, profile)
    if text is None:
        return None
    arguments = call.parsed()
    command = _command_in(arguments)
    shells = [call.name, str(arguments.get("shell"))]
    if isinstance(command, list) and "commands" not in arguments:
        shells += map(str, command[:1])
    elif isinstance(command, list) and len(command) > 1 and re.search(r"\b(?:cd|pushd)\b", text):
        text = "\n".join(f"(\n{each}\n)" for each in command)  # each runs in a shell of its own
    folder = next((str(arguments[key]) for key in _FOLDER_KEYS if arguments.get(key)), ".")
    return understood(text, folder, is_posix=not any(map(_WINDOWS_SHELL.search, shells)))


def file_uses(call: Call, profile: Profile) -> list[FileUse]:
    """Return the files that the call reads or changes if it succeeds."""
    arguments = call.parsed()
    role = role_of(call, profile)
    if command_line := command_line_of(call, profile):
        return list(command_line.files)
    if role == "read":
        if profile.name in _PROFILES_WITH_OFFSETS_FROM_ZERO and (offset := _line_number(arguments.get("offset"))):
            arguments["offset"] = offset + 1
        return _reads_in(arguments)
    if role != "edit":
        return []
    if named := _reads_in(arguments):
        removes = compiled(REMOVE).fullmatch(call.name)
        return [FileUse(file.path, "removed" if removes else "changed") for file in named]
    return patched_files("\n".join(value for value in arguments.values() if isinstance(value, str)))


def _reads_in(arguments: dict[str, Any]) -> list[FileUse]:
    """Return each file that the arguments name, as a read of the lines that they ask for."""
    for key in _PATH_KEYS:
        path = arguments.get(key)
        if path and isinstance(path, str):
            has_range = any(arguments.get(range_key) for range_key in _RANGE_KEYS)
            path = path.replace("\\", "/")  # on Windows, a model writes one path both ways
            return [FileUse(posixpath.normpath(path), "partly read" if has_range else "read", _lines_in(arguments))]
    paths = []
    for key in _LIST_KEYS:
        entries = arguments.get(key)
        if isinstance(entries, list):
            for entry in entries:
                paths += _reads_in(entry if isinstance(entry, dict) else {"path": entry})
    return paths


def _lines_in(arguments: dict[str, Any]) -> str:
    """Return the lines that a read asks for, as `10-29` or the open-ended `10-`. The text is empty for a whole file."""
    bounds = arguments.get("view_range")
    if not isinstance(bounds, list) or len(bounds) != 2:
        bounds = [arguments.get("start_line", arguments.get("offset")), arguments.get("end_line")]
    if str(bounds[0]).startswith("-"):  # it counts from the file's end, which we do not know
        return ""
    first = _line_number(bounds[0]) or 1
    last = _line_number(bounds[1])
    if limit := _line_number(arguments.get("limit")):
        last = first + limit - 1
    if last:
        return f"{first}-{last}" if last >= first else ""
    return f"{first}-" if first > 1 else ""


def _line_number(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"[0-9]{1,9}", str(value)) else None


def one_line(text: str, length: int) -> str:
    """Return the start of the text as one line of at most `length` characters."""
    words = " ".join(text[: length * 4].split())
    return words if len(words) <= length else words[: length - 1] + "…"


def label(call: Call, profile: Profile, length: int = 100) -> str:
    """Describe the call in a few words, such as `read src/app.py, lines 1-80` or `pytest -q`."""
    files = file_uses(call, profile)
    command = command_of(call, profile)
    command_line = command_line_of(call, profile)
    if command_line and command_line.only_reads:
        return _name_with_files("read", files, length)
    if command and files and command.startswith("apply_patch"):
        return _name_with_files("apply_patch", files, length)
    if command:
        is_too_long = len(one_line(command, length + 1)) > length
        return one_line(_LEADING_CD.sub("", command) if is_too_long else command, length)
    if files:
        return _name_with_files(call.name, files, length)
    texts = [value for value in call.parsed().values() if isinstance(value, str)]
    return one_line(" ".join([call.name, *texts]), length)


def _name_with_files(name: str, files: list[FileUse], length: int) -> str:
    """Return the name and the files. A long path loses its start, so that its file name and its lines still show."""
    subjects = []
    for file in files:
        lines = _lines_in_words(file.lines)
        room = max(length - len(f"{name} …{lines}"), length // 3)
        subjects.append(_end_of(file.path, min(room, length * 2 // 3)) + lines)
    separator = "; " if any(file.lines for file in files) else ", "
    return one_line(f"{name} {separator.join(dict.fromkeys(subjects))}", length)


def _lines_in_words(lines: str) -> str:
    if lines.endswith("-"):
        return f", from line {lines[:-1]}"
    return f", lines {lines}" if lines else ""


def _end_of(path: str, length: int) -> str:
    return path if len(path) <= length else "…" + path[-length:]


def shortest_names(paths: Iterable[str]) -> dict[str, str]:
    """Return one name for each path, since a file may be named both absolutely and from the project's folder."""
    names = {path: path for path in paths}
    # A long task names thousands of files, so only those with the same folder and name are compared.
    whole_paths: dict[tuple[str, ...], list[str]] = {}
    for path in filter(_WHOLE_PATH.match, names):
        whole_paths.setdefault(tuple(path.split("/")[-2:]), []).append(path)
    for relative in [path for path in names if "/" in path and not _WHOLE_PATH.match(path)]:
        alike = whole_paths.get(tuple(relative.split("/")[-2:]), [])
        whole = [path for path in alike if path.endswith(f"/{relative}")]
        if len(whole) == 1:  # with several, they may be in different worktrees
            names[whole[0]] = relative
    return names
