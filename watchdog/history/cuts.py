"""Makes shorter forms of a text. Each says what is missing, and how to get it."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .. import prompts
from ..messages import Call, Message, byte_length, first_bytes, last_bytes
from ..profiles.profile import Profile, compiled
from ..transcript.outputs import own_text
from ..transcript.parts import split_off_reminders

LINES = 30
SHORTEST_TEXT = 256
SHORTEST_PASTE = 1000
FEWEST_PASTED_LINES = 10
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)]) ")
_BLOCK = re.compile(r"^```.*?^```$|(?:[^\n]+\n?)+", re.DOTALL | re.MULTILINE)
_LINE_NUMBER = re.compile(r"\s*(\d+)(?:: |\t|→| \| )")


class _Head(NamedTuple):
    """The start of an output, which a cut keeps."""

    text: str
    extent: str
    """Its size, as the model is told it."""
    has_whole_lines: bool


def cut_output(text: str, max_bytes: int, profile: Profile, read: Call | None, advice: str) -> str:
    """Cut a new output. A file, which `read` asked for, keeps its first 30 lines. Any other keeps its last 30 too."""
    framed, reminders = split_off_reminders(text, profile)
    output = own_text(framed, profile).removesuffix("\n")
    lines = output.split("\n")
    size = f"{len(lines)} {'lines' if len(lines) > 1 else 'line'} ({byte_length(text)} bytes)"
    if read:
        head = _head(lines, max_bytes)
        extent = head.extent
        end = ""  # the agent's own note on where to go on would send the model past the hidden lines
        is_bare = output == framed.removesuffix("\n") and not compiled(profile.tool(read.name).framing).match(output)
        if head.has_whole_lines and (following := _line_after(head.text, read, is_bare=is_bare)):
            advice = f"{prompts.NEXT_LINE.format(number=following)} {advice}"
    else:
        head = _head(lines, max_bytes // 2)
        rest = output[len(head.text) :].removeprefix("\n")
        last_lines = "\n".join(rest.split("\n")[-LINES:])
        end = last_bytes(last_lines, max_bytes // 2)
        if end == rest:
            return text
        line_count = end.count("\n") + 1
        end_extent = f"{line_count} lines" if end == last_lines else f"{byte_length(end)} bytes"
        extent = f"{head.extent} and the last {end_extent}"
    note = prompts.CUT.format(extent=extent, size=size, advice=advice)
    return "\n\n".join(filter(None, [head.text, note, end, both_ends(reminders, max_bytes)]))


def _head(lines: list[str], max_bytes: int) -> _Head:
    first_lines = "\n".join(lines[:LINES])
    text = first_bytes(first_lines, max_bytes)
    if text == first_lines:
        return _Head(text, f"{min(LINES, len(lines))} lines", has_whole_lines=True)
    return _Head(text, f"{byte_length(text)} bytes", has_whole_lines=False)


def _line_after(head: str, read: Call, *, is_bare: bool) -> int | None:
    """Return the number of the file's next line. It is known if the lines are numbered, or the result is bare text."""
    lines = head.split("\n")
    numbers = [int(numbered[1]) for numbered in map(_LINE_NUMBER.match, lines[-2:]) if numbered]
    if len(numbers) == 2 and numbers[0] + 1 == numbers[1]:
        return numbers[1] + 1
    first = read.parsed().get("offset") or read.parsed().get("start_line") or 1
    return first + len(lines) if is_bare and isinstance(first, int) else None


def both_ends(text: str, max_bytes: int, advice: str = "") -> str:
    """Return the text with a note in place of its middle, if that makes it shorter."""
    head = first_bytes(text, max_bytes // 2)
    end = last_bytes(text, max_bytes // 2)
    missing = len(text) - len(head) - len(end)
    note = prompts.MIDDLE_LEFT_OUT.format(count=missing, advice=advice).strip()
    return min(text, f"{head}\n[… {note}]\n{end}", key=len)


def without_pastes(message: str) -> str:
    """Shorten each long block of lines that is not a list. It keeps its ends, and any questions in it."""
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
    """Shorten the message to about that size. A reply gets no note, since a model imitates its own replies."""
    if message.size <= max_bytes:
        return message
    if message.role != "assistant":
        return message.with_text(both_ends(message.text, max_bytes, advice))
    text = _ends_without_a_note(message.text, max_bytes)
    reasoning = _ends_without_a_note(message.reasoning, max_bytes)
    calls = tuple(with_short_arguments(call, max_bytes) for call in message.calls)
    return replace(message, text=text, reasoning=reasoning, calls=calls, edited=True)


def _ends_without_a_note(text: str, max_bytes: int) -> str:
    return min(text, f"{first_bytes(text, max_bytes // 2)}\n\n{last_bytes(text, max_bytes // 2)}", key=len)


def with_short_arguments(call: Call, max_bytes: int) -> Call:
    """Shorten the call's large arguments to their first and last lines.

    The call keeps its form, since a model copies it: after calls without `content`, it writes calls without `content`.
    """
    if byte_length(call.arguments) <= max_bytes:
        return call
    short = {}
    room = 4 * max_bytes  # many small arguments can make a call large too
    for key, value in call.parsed().items():
        kept = value if _size({key: value}) <= max_bytes else _ends_of(value, max_bytes // 2)
        if _size({key: kept}) <= room:
            short[key] = kept
            room -= _size({key: kept})
    return call if short == call.parsed() else call._replace(arguments=json.dumps(short, ensure_ascii=False))


def _ends_of(value: object, max_bytes: int) -> object:
    """Return a shorter value of the same shape: the ends of a text, or the first item of a list."""
    if isinstance(value, list):
        return [_ends_of(item, max_bytes) for item in value[:1]]
    if isinstance(value, dict):
        return {key: _ends_of(item, max_bytes // 2) for key, item in value.items()}
    if not isinstance(value, str) or byte_length(value) <= max_bytes:
        return value
    head = first_bytes(value, max_bytes // 2)
    end = last_bytes(value, max_bytes // 2)
    whole_lines_of_the_head = head.rpartition("\n")[0] or head
    whole_lines_of_the_end = end.partition("\n")[2] or end
    return f"{whole_lines_of_the_head}\n{whole_lines_of_the_end}"


def _size(value: object) -> int:
    return byte_length(json.dumps(value, ensure_ascii=False))


def halving(size: int) -> Iterator[int]:
    """Yield the size, half of it, and so on down to the smallest size that is worth keeping."""
    while size > SHORTEST_TEXT:
        yield size
        size //= 2
    yield SHORTEST_TEXT
