"""Shorter forms of a text. Each says what is missing, and how to get at it."""

import json
import re
from dataclasses import replace

from .messages import Call, Message, byte_length, first_bytes, last_bytes
from .outputs import readable
from .parts import split_off_reminders
from .profiles.profile import Profile, compiled

LINES = 30
SMALLEST_CUT = 256
_LINE_NUMBER = re.compile(r"\s*(\d+)(?:: |\t|→| \| )")


def cut_output(text: str, max_bytes: int, profile: Profile, read: Call | None, advice: str) -> str:
    """A file, which `read` asked for, keeps its first 30 lines. Any other output keeps its last 30 too."""
    framed, reminders = split_off_reminders(text, profile)
    output = readable(framed).removesuffix("\n")
    lines = output.split("\n")
    size = f"this result has {len(lines)} lines ({byte_length(text)} bytes)"
    if read:
        head, extent = _head(lines, max_bytes)
        end = ""  # the agent's own note on where to go on would send the model past the hidden lines
        is_bare = output == framed.removesuffix("\n") and not compiled(profile.tool(read.name).framing).match(output)
        if extent.endswith("lines") and (following := _line_after(head, read, is_bare=is_bare)):
            advice = f"The next is line {following}. {advice}"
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
    return "\n\n".join(filter(None, [head, note, end, both_ends(reminders, max_bytes)]))


def _head(lines: list[str], max_bytes: int) -> tuple[str, str]:
    whole = "\n".join(lines[:LINES])
    head = first_bytes(whole, max_bytes)
    return head, f"{min(LINES, len(lines))} lines" if head == whole else f"{byte_length(head)} bytes"


def _line_after(head: str, read: Call, *, is_bare: bool) -> int | None:
    """Its number in the file, if the lines are numbered, or if the result is the file's text and nothing else."""
    lines = head.split("\n")
    numbers = [int(numbered[1]) for numbered in map(_LINE_NUMBER.match, lines[-2:]) if numbered]
    if len(numbers) == 2 and numbers[0] + 1 == numbers[1]:
        return numbers[1] + 1
    first = read.parsed().get("offset") or read.parsed().get("start_line") or 1
    return first + len(lines) if is_bare and isinstance(first, int) else None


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
