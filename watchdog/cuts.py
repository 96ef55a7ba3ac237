"""Shorter forms of a text. Each says what is missing, and how to get at it."""

import json
from dataclasses import replace
from typing import Any

from .habits import habit
from .messages import Call, Message, byte_length, first_bytes, last_bytes
from .parts import split_off_wrappers

LINES = 30
SMALLEST_CUT = 256
_LINES_THAT_MAY_BE_NOTES = 5
_LONGEST_NOTE = 300


def readable(text: str) -> str:
    """Some tools wrap their output in JSON, which puts all its lines on one."""
    if not text.startswith(("{", "[", '"')) or text.count("\\n") <= text.count("\n"):
        return text
    try:
        return _unwrapped(json.loads(text))
    except (ValueError, RecursionError):
        return text


def _unwrapped(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_unwrapped(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(map(_unwrapped, value))
    return value.removesuffix("\n") if isinstance(value, str) else json.dumps(value)


def cut_output(text: str, max_bytes: int, *, is_file: bool, advice: str) -> str:
    """A file keeps its first 30 lines. Any other output keeps its last 30 too, where the verdict is."""
    output, wrappers = split_off_wrappers(text)
    output = readable(output).removesuffix("\n")
    lines = output.split("\n")
    size = f"this result has {len(lines)} lines ({byte_length(text)} bytes)"
    if is_file:
        head, extent = _head(lines, max_bytes)
        end = "\n".join(_closing_notes(lines))
    else:
        head, extent = _head(lines, max_bytes // 2)
        rest = output[len(head) :].removeprefix("\n")
        last_lines = "\n".join(rest.split("\n")[-LINES:])
        end = last_bytes(last_lines, max_bytes // 2)
        if end == rest:
            return text
        whole_lines = end.count("\n") + 1
        extent += (
            f" and the last {whole_lines} lines" if end == last_lines else f" and the last {byte_length(end)} bytes"
        )
    note = f"[Only the first {extent} are shown, to fit the context window: {size}. {advice}]"
    return "\n\n".join(filter(None, [head, note, end, both_ends(wrappers, max_bytes)]))


def _head(lines: list[str], max_bytes: int) -> tuple[str, str]:
    whole = "\n".join(lines[:LINES])
    head = first_bytes(whole, max_bytes)
    return head, f"{min(LINES, len(lines))} lines" if head == whole else f"{byte_length(head)} bytes"


def _closing_notes(lines: list[str]) -> list[str]:
    """Such as an exit code, the path of a log, or the offset to go on from."""
    last = lines[1:][-_LINES_THAT_MAY_BE_NOTES:]
    return [line for line in last if len(line) <= _LONGEST_NOTE and habit("closing note").search(line)]


def both_ends(text: str, max_bytes: int, advice: str = "") -> str:
    """The text without its middle, if that makes it shorter."""
    head, end = first_bytes(text, max_bytes // 2), last_bytes(text, max_bytes // 2)
    missing = len(text) - len(head) - len(end)
    note = f"{missing} characters are left out here, to fit the context window. {advice}".strip()
    return min(text, f"{head}\n[… {note}]\n{end}", key=len)


def shortened(message: Message, max_bytes: int, advice: str = "") -> Message:
    """The message with its text, its reasoning and the arguments of each call cut to about that size."""
    if message.size <= max_bytes:
        return message
    return replace(
        message,
        text=both_ends(message.text, max_bytes, advice),
        reasoning=both_ends(message.reasoning, max_bytes),
        calls=tuple(_shortened_call(call, max_bytes, advice) for call in message.calls),
        edited=True,
    )


def _shortened_call(call: Call, max_bytes: int, advice: str) -> Call:
    """Its arguments stay a JSON object, and the short ones, such as a path, stay as they are."""
    if byte_length(call.arguments) <= max_bytes:
        return call
    arguments = {}
    for key, value in call.parsed().items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        arguments[key] = value if byte_length(text) <= max_bytes else both_ends(text, max_bytes, advice)
    written = json.dumps(arguments, ensure_ascii=False)
    if byte_length(written) > 4 * max_bytes:  # it is the number of arguments that makes them large
        written = json.dumps({"arguments": both_ends(call.arguments, max_bytes, advice)}, ensure_ascii=False)
    return call._replace(arguments=min(call.arguments, written, key=len))
