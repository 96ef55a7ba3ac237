"""Shorter forms of a text. Each says what is missing, and how to get at it."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from . import prompts
from .messages import Call, Message, byte_length, first_bytes, last_bytes
from .outputs import readable
from .parts import split_off_reminders
from .profiles.profile import Profile, compiled

LINES = 30
SMALLEST_CUT = 256
SHORTEST_PASTE, FEWEST_PASTED_LINES = 1000, 10
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)]) ")
_BLOCK = re.compile(r"^```.*?^```$|(?:[^\n]+\n?)+", re.DOTALL | re.MULTILINE)
_LINE_NUMBER = re.compile(r"\s*(\d+)(?:: |\t|→| \| )")


def cut_output(text: str, max_bytes: int, profile: Profile, read: Call | None, advice: str) -> str:
    """A file, which `read` asked for, keeps its first 30 lines. Any other output keeps its last 30 too."""
    framed, reminders = split_off_reminders(text, profile)
    output = readable(framed).removesuffix("\n")
    lines = output.split("\n")
    size = f"{len(lines)} lines ({byte_length(text)} bytes)"
    if read:
        head, extent = _head(lines, max_bytes)
        end = ""  # the agent's own note on where to go on would send the model past the hidden lines
        is_bare = output == framed.removesuffix("\n") and not compiled(profile.tool(read.name).framing).match(output)
        if extent.endswith("lines") and (following := _line_after(head, read, is_bare=is_bare)):
            advice = f"{prompts.NEXT_LINE.format(number=following)} {advice}"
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
    note = prompts.CUT.format(extent=extent, size=size, advice=advice)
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
    note = prompts.MIDDLE_LEFT_OUT.format(count=missing, advice=advice).strip()
    return min(text, f"{head}\n[… {note}]\n{end}", key=len)


def without_pastes(message: str) -> str:
    """A long block of lines that is no list keeps its ends, and any question in it."""
    return _BLOCK.sub(lambda block: _without_its_middle(block[0]), message)


def _without_its_middle(block: str) -> str:
    lines = block.split("\n")
    is_a_list = sum(bool(_LIST_ITEM.match(line)) for line in lines) > len(lines) / 2
    if is_a_list or len(block) < SHORTEST_PASTE or len(lines) < FEWEST_PASTED_LINES:
        return block
    middle = lines[2:-3]
    questions = [line for line in middle if line.rstrip().endswith(("?", "\uff1f"))][:5]
    note = prompts.PASTE_LEFT_OUT.format(count=len(middle) - len(questions))
    return "\n".join([*lines[:2], note, *questions, *lines[-3:]])


def shortened(message: Message, max_bytes: int, advice: str = "") -> Message:
    """The message cut to about that size. A reply gets no note, as a model imitates its own replies."""
    if message.size <= max_bytes:
        return message
    if message.role != "assistant":
        return message.with_text(both_ends(message.text, max_bytes, advice))
    text, reasoning = (_ends(part, max_bytes) for part in (message.text, message.reasoning))
    calls = tuple(without_large_arguments(call, max_bytes) for call in message.calls)
    return replace(message, text=text, reasoning=reasoning, calls=calls, edited=True)


def _ends(text: str, max_bytes: int) -> str:
    return min(text, f"{first_bytes(text, max_bytes // 2)}\n\n{last_bytes(text, max_bytes // 2)}", key=len)


def without_large_arguments(call: Call, max_bytes: int) -> Call:
    """They go whole: a call that copies this one then fails, where half a file's text would be written."""
    if byte_length(call.arguments) <= max_bytes:
        return call
    small, room = {}, 4 * max_bytes  # it may also be their number that makes them large
    for key, value in call.parsed().items():
        size = byte_length(json.dumps({key: value}, ensure_ascii=False))
        if size <= min(max_bytes, room):
            small[key], room = value, room - size
    return call if small == call.parsed() else call._replace(arguments=json.dumps(small, ensure_ascii=False))


def halving(size: int) -> Iterator[int]:
    while size > SMALLEST_CUT:
        yield size
        size //= 2
    yield SMALLEST_CUT
