"""Reads what a command printed, to find its most informative line."""

import json
import re
from typing import Any

from ..profiles.profile import Profile

_SEARCHED_CHARACTERS = 8000
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# A failure as test runners and compilers write it. The word "error" alone is in any source file.
_FAILURE = re.compile(
    r"^(?:\s*(?:--- )?FAIL(?:ED)?\b|\s*(?:not ok|✗|✖|npm ERR!|npm error) |(?:panic|fatal|[Ee]rror|ERROR)(?:\[\w+\])?: "
    r"|(?:E +)?[\w.]*(?:Error|Exception): |\S+(?::\d+:?|\(\d+,\d+\):) (?:- |fatal )?error\b|make(?:\[\d+\])?: \*\*\* "
    r"|[^\n]{0,60}\b[1-9]\d* (?:failed|failing)\b|\S+: [^\n]*(?:command not found|No such file or directory)).*",
    re.MULTILINE,
)


def readable(text: str) -> str:
    """Unwrap an output that a tool put in JSON, where all its lines are on one."""
    if not text.startswith(("{", "[", '"')) or text.count("\n") > max(text.count("\\n"), 4):
        return text
    try:
        return _unwrapped(json.loads(text))
    except (ValueError, RecursionError):
        return text


def own_text(output: str, profile: Profile) -> str:
    """Return what the file or the command gave. JSON is unwrapped only where it is the agent's, around many lines."""
    if not profile.wraps_in_json:
        return output
    unwrapped = readable(output)
    escaped_breaks = output.count("\\n")
    return unwrapped if escaped_breaks > unwrapped.count("\n") / 2 else output


def _unwrapped(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_unwrapped(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(map(_unwrapped, value))
    return value.removesuffix("\n") if isinstance(value, str) else json.dumps(value)


def _end_of(output: str) -> str:
    return _COLOUR.sub("", output[-_SEARCHED_CHARACTERS:])


def failing_line(output: str) -> str:
    """Return the first line that reports a failure, and prefer one that says more than a bare "FAIL"."""
    lines = [line.strip() for line in _FAILURE.findall(_end_of(output))]
    return next((line for line in lines if len(line.split()) > 1), lines[0] if lines else "")


def last_line(output: str) -> str:
    """Return the last line that has a letter or a digit, and is more than a closing tag."""
    lines = map(str.strip, reversed(_end_of(output).splitlines()))
    return next((line for line in lines if re.search(r"[^\W_]", line) and not re.fullmatch(r"</\w+>", line)), "")
