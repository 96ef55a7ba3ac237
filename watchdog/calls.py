"""What a tool call did, as far as its name, its arguments and its result show."""

import re
from typing import Any, Literal

from .habits import habit
from .messages import Call, Message

Use = Literal["read", "partly read", "changed"]

_PATH_KEYS = ("path", "file_path", "filePath", "absolute_path", "notebook_path", "target_file", "filename", "file")
_LIST_KEYS = ("files", "paths", "file_paths", "filePaths", "edits")
_RANGE_KEYS = ("offset", "limit", "start_line", "end_line", "view_range")
_COMMAND_KEYS = ("command", "cmd", "commands", "script")
_CHANGES = re.compile(r"edit|write|create|replace|patch|insert|delete", re.IGNORECASE)
_READS = re.compile(r"read|view|open", re.IGNORECASE)
_EXIT_CODE = re.compile(r"(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return_?code)\W{0,3}?(-?\d{1,9})", re.IGNORECASE)
_PATCHED = re.compile(
    r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)|^\+\+\+ (?:b/)?(?!/dev/)(\S+)", re.MULTILINE
)
_HERE_DOCUMENT = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_SHELL_WORD = re.compile(r"""'[^']*'|"[^"]*"|\d?>>?&?|&&|\|\||[;|\n&]|[^\s;|&<>'"]+""")
_SEPARATORS = ("&&", "||", ";", "|", "&", "\n")
_FENCED = re.compile(r"```\w*\s*\n(.*?)\n?```\s*\Z", re.DOTALL)
_TAGGED = re.compile(r"<(\w+)>\s*(<\w+>.*)</\1>\s*\Z", re.DOTALL)


def action_of(reply: Message) -> tuple[str, dict[str, Any]] | None:
    """The name and arguments of what a reply asks of an agent without tools."""
    if fenced := _FENCED.search(reply.text):
        return "bash", {"command": fenced[1]}
    if tagged := _TAGGED.search(reply.text[-20_000:]):
        return tagged[1], dict(re.findall(r"<(\w+)>\s*(.*?)\s*</\1>", tagged[2], re.DOTALL))
    return None


def command_of(call: Call) -> str | None:
    """The command line, if this is a call to a shell."""
    if not habit("shell tool").fullmatch(call.name):
        return None
    arguments = call.parsed()
    command = next((arguments[key] for key in _COMMAND_KEYS if key in arguments), "")
    if not isinstance(command, list):
        return str(command)
    words = [str(word) for word in command]
    if len(words) == 3 and words[1].startswith("-") and words[1].endswith("c"):  # bash -lc "…"
        return words[2]
    return "\n".join(words) if "commands" in arguments else " ".join(words)


def is_file_read(call: Call | None) -> bool:
    if call is None:
        return False
    return call.parsed().get("command") == "view" or bool(_READS.search(call.name) and not _CHANGES.search(call.name))


def file_uses(call: Call) -> list[tuple[str, Use]]:
    """The files that the call reads or changes, if it works."""
    arguments = call.parsed()
    if (command := command_of(call)) is not None:
        return _uses_in_shell(command)
    if is_file_read(call):
        return [(path, "partly read" if ranged else "read") for path, ranged in _paths_in(arguments)]
    if not _CHANGES.search(call.name):
        return []
    if paths := _paths_in(arguments):
        return [(path, "changed") for path, _ in paths]
    return _uses_in_patch("\n".join(value for value in arguments.values() if isinstance(value, str)))


def _paths_in(arguments: dict[str, Any]) -> list[tuple[str, bool]]:
    """Each path, and whether a range of lines goes with it."""
    for key in _PATH_KEYS:
        if arguments.get(key) and isinstance(arguments[key], str):
            return [(arguments[key], any(arguments.get(range_key) for range_key in _RANGE_KEYS))]
    paths = []
    for key in _LIST_KEYS:
        for entry in arguments[key] if isinstance(arguments.get(key), list) else []:
            paths += _paths_in(entry if isinstance(entry, dict) else {"path": entry})
    return paths


def _uses_in_patch(patch: str) -> list[tuple[str, Use]]:
    return [((named or diffed).strip(), "changed") for named, diffed in _PATCHED.findall(patch)]


def _uses_in_shell(command: str) -> list[tuple[str, Use]]:
    uses = _uses_in_patch(command) if re.search(r"\b(?:apply_patch|patch|git apply)\b", command) else []
    words: list[str] = []
    for word in [*_SHELL_WORD.findall(_HERE_DOCUMENT.sub(r"\1", command)), ";"]:
        if word in _SEPARATORS:
            uses += _uses_in_simple_command(words)
            words = []
        else:
            words.append(word)
    return [(path, use) for path, use in uses if path and not path.startswith(("/dev/", "$"))]


def _uses_in_simple_command(words: list[str]) -> list[tuple[str, Use]]:
    uses: list[tuple[str, Use]] = []
    operands = []
    for before, word in zip(["", *words], words, strict=False):
        if re.fullmatch(r"\d?>>?", before):
            uses.append((word.strip("'\""), "changed"))
        elif not word.startswith("-") and not re.fullmatch(r"\d?>>?&?|\d+", word):
            operands.append(word.strip("'\""))
    program, *files = operands or [""]
    if program == "sed":
        in_place = any(word.startswith(("-i", "--in-place")) for word in words)
        return uses + [(path, "changed" if in_place else "partly read") for path in files[1:]]
    if program in ("tee", "touch", "rm", "mv", "cp"):
        return uses + [(path, "changed") for path in (files[-1:] if program == "cp" else files)]
    if program in ("cat", "head", "tail") and not uses:
        return [(path, "read" if program == "cat" else "partly read") for path in files]
    return uses


def exit_code(result: Message) -> int | None:
    """Agents put it in the first lines of a command's result, or in the last."""
    found = _EXIT_CODE.search(result.text[-200:]) or _EXIT_CODE.search(result.text[:200])
    return int(found[1]) if found else None


def has_failed(call: Call, result: Message) -> bool:
    if result.failed:
        return True
    if command_of(call) is not None and (code := exit_code(result)) is not None:
        return code != 0
    # A file may well begin with the word "error"; a refusal is also short.
    is_short = result.text.count("\n") < 5 or not is_file_read(call)
    return is_short and habit("failure").match(result.text.lstrip()) is not None


def one_line(text: str, length: int) -> str:
    words = " ".join(text[: length * 4].split())
    return words if len(words) <= length else words[: length - 1] + "…"


def label(call: Call, length: int = 100) -> str:
    """The call in a few words, such as `read src/app.py` or `bash pytest -q`."""
    subject = command_of(call)
    if subject is None:
        subject = ", ".join(path for path, _ in file_uses(call))
    if not subject:
        subject = " ".join(value for value in call.parsed().values() if isinstance(value, str))
    return one_line(f"{call.name} {subject}", length)
