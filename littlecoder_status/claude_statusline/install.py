"""Installing and removing `statusLine` in Claude Code's settings, with every other byte left as it was."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..paths import SettingError, expanded, own_command
from ..shell import for_bash_and_powershell

KEY = "statusLine"
_OUR_COMMAND = re.compile(r"""(?:\A|[\s/\\'"])(?:lcs|littlecoder[-_]status)(?:\.exe)?['"]?\s+statusline\s*\Z""")
_SEPARATORS = re.compile(r"[\s,:]*")


class Member(NamedTuple):
    key: str
    value: Any
    start: int
    end: int


def settings_path() -> Path:
    return expanded(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude") / "settings.json"


def line_setting() -> dict[str, Any]:
    # On Windows, Claude Code runs the command in Git Bash, or in PowerShell if that is not installed.
    join = for_bash_and_powershell if sys.platform == "win32" else shlex.join
    return {"type": "command", "command": join([*own_command(), "statusline"])}


def install(refresh_interval: int | None, *, force: bool) -> str:
    path = settings_path()
    text = _read_settings(path)
    current = _installed_line(path, text, force=force)
    line = (current if _is_ours(current) else {}) | line_setting()
    line |= {"refreshInterval": refresh_interval} if refresh_interval else {}
    if line == current:
        return f"It is already installed in {path}."
    return f"Installed in {path}.{_replace_file(path, _with_status_line(text, line))}"


def uninstall(*, force: bool) -> str:
    path = settings_path()
    text = _read_settings(path)
    if _installed_line(path, text, force=force) is None:
        return f"{path} has no status line."
    return f"Removed from {path}.{_replace_file(path, _without_status_line(text))}"


def _read_settings(path: Path) -> str:
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        text = text if text.strip("\ufeff \t\r\n") else "{}\n"
        if isinstance(json.loads(text.removeprefix("\ufeff")), dict):
            return text
        cause = "it is not a JSON object"
    except (OSError, ValueError, RecursionError) as error:
        cause = str(error)
    raise SettingError(f"Left {path} alone, as it cannot be read ({cause}). Mend it, and try again.")


def _installed_line(path: Path, text: str, *, force: bool) -> Any:
    """Return the installed status line. Refuse another tool's, unless `force` is set."""
    current = {member.key: member.value for member in _members(text)}.get(KEY)
    if current is not None and not _is_ours(current) and not force:
        raise SettingError(f"{path} has another tool's status line, {json.dumps(current)}. Add --force to drop it.")
    return current


def _is_ours(line: Any) -> bool:
    return isinstance(line, dict) and bool(_OUR_COMMAND.search(str(line.get("command"))))


def _members(text: str) -> list[Member]:
    """Return the top-level members of a valid JSON object, with their positions in the text."""

    def next_token(position: int) -> int:
        return found.end() if (found := _SEPARATORS.match(text, position)) else position

    members, decode, end = [], json.JSONDecoder().raw_decode, text.index("{") + 1
    while text[start := next_token(end)] != "}":
        key, end = decode(text, start)
        value, end = decode(text, next_token(end))
        members.append(Member(key, value, start, end))
    return members


def _without_status_line(text: str) -> str:
    members = _members(text)
    index = next((i for i, member in enumerate(members) if member.key == KEY), None)
    if index is None:
        return text
    if index:
        start, end = members[index - 1].end, members[index].end
    else:
        start, end = (members[0].start, members[1].start) if members[1:] else (text.index("{") + 1, text.rindex("}"))
    return _without_status_line(text[:start] + text[end:])


def _with_status_line(text: str, line: dict[str, Any]) -> str:
    text, entry = _without_status_line(text), f'"{KEY}": {json.dumps(line)}'
    inside = text.index("{") + 1
    if members := _members(text):
        indent = text[inside : members[0].start]
        return f"{text[: members[-1].end]},{indent}{entry}{text[members[-1].end :]}"
    return f"{text[:inside]}\n  {entry}\n{text[text.rindex('}') :]}"


def _replace_file(path: Path, text: str) -> str:
    """Replace the file atomically, following a symbolic link. Return a sentence that names the backup."""
    target, note = path.resolve(), ""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            fresh = Path(folder, path.name)
            fresh.write_bytes(text.encode())
            if target.exists():
                backup = shutil.copy2(target, f"{path}.backup-{datetime.now():%Y%m%d-%H%M%S-%f}")
                shutil.copymode(target, fresh)
                note = f" The previous file is {backup}."
            fresh.replace(target)
    except OSError as error:
        raise SettingError(f"Could not write {path} ({error.strerror}). Check its folder's permissions.") from None
    return note
