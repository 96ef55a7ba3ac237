"""Splits a message into parts, each of one kind. The agent's framing tells whose words they are; the role does not."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..messages import Call, Message
from ..profiles.profile import NEVER, Kind, Profile, compiled
from ..prompts import COMPACTED_BEGINS

MOST_TYPED_LINES = 5
LONGEST_NOTES = 20_000
LONGEST_SKILL_PATH = 300
_TAG_OPENS = re.compile(r"<([\w-]{1,60})(?: [^<>]{0,200})?>")


class Part(NamedTuple):
    """A stretch of a message's text, with its kind."""

    kind: Kind
    text: str
    name: str = ""
    """The name of the skill, if the part is a skill's text."""


class SplitResult(NamedTuple):
    """A result's own output, and the reminders that the agent put after it."""

    output: str
    reminders: str


def parts_of(
    message: Message, before: Message | None, call: Call | None, profile: Profile, *, has_tools: bool
) -> list[Part]:
    """Split a message into parts. `before` is the message before it, and `call` is the call whose result it is."""
    if message.role == "assistant":
        return _parts_of_reply(message, profile)
    if message.role == "system":
        return [Part("rules", message.text)]
    if message.role == "tool":
        return _parts_of_result(message, call, profile)
    if before and before.role == "tool" and message.media and len(message.text) < 100:
        return [Part("output", message.text)]  # chat completions can carry a tool's image only in a user turn
    if before and not has_tools and _is_an_actions_output(message, before, profile):
        return _parts_of_result(message, None, profile)
    if kind := _kind_by_its_start(message, profile.turns) or _kind_by_its_start(message, profile.notices):
        return [Part(kind, message.text.strip())]
    return _parts_of_user_turn(message.text, profile)


def text_of_a_notice(message: Message, profile: Profile) -> str:
    """Return a notice without the wrappers in it. The text is empty for any other message."""
    if message.role != "user" or not _kind_by_its_start(message, profile.notices):
        return ""
    return "\n".join(part.text for part in _parts_of_user_turn(message.text, profile) if part.kind == "words")


def _kind_by_its_start(message: Message, kinds: Mapping[str, Kind]) -> Kind | None:
    text = message.text.lstrip()
    return next((kind for start, kind in kinds.items() if compiled(start).match(text)), None)


def _parts_of_reply(reply: Message, profile: Profile) -> list[Part]:
    if reply.text.startswith(COMPACTED_BEGINS):  # an agent that asked for a summary got our handover, and echoes it
        return [Part("handover", reply.text)]
    plans = [Part("plan", call.arguments) for call in reply.calls if profile.tool(call.name).role in ("plan", "task")]
    return [Part("reply", reply.text), *plans]


def _parts_of_result(result: Message, call: Call | None, profile: Profile) -> list[Part]:
    output, reminders = split_off_reminders(result.text, profile)
    notes = _parts_of_user_turn(reminders, profile)
    if refusal := compiled(profile.refused).match(output):
        typed = _typed_in(refusal)
        return [Part("words", typed), *notes] if typed else [Part("output", output), *notes]
    if call and not result.failed and not compiled(profile.failed).search(output):
        return [*_parts_of_output(output, call, profile), *notes]
    return [Part("output", output), *notes]


def _parts_of_output(output: str, call: Call, profile: Profile) -> list[Part]:
    """Split the result of a call that was run. Some tools give the user's words, or a skill's text."""
    tool = profile.tool(call.name)
    if said := compiled(tool.said).match(output):
        rest = output[said.end() :].strip()
        return [Part("words", _typed_in(said)), *([Part("output", rest)] if rest else [])]
    if tool.role not in ("question", "skill", "read") or compiled(tool.failed).search(output):
        return [Part("output", output)]
    if tool.role == "question":
        return [Part("words", output)]
    if tool.role == "skill":
        names = [value for value in call.parsed().values() if isinstance(value, str)]
        return [Part("rules", output, names[0] if names else call.name)]
    if skill := compiled(profile.skill_file).search(str(call.parsed().get("path"))[-LONGEST_SKILL_PATH:]):
        return [Part("rules", output, skill[1])]
    return [Part("output", output)]


def _typed_in(found: re.Match[str]) -> str:
    """Return the user's words that a pattern has captured in a result, which may be JSON."""
    return _unescaped(_captured_text(found)) if found.string.startswith("{") else _captured_text(found)


def _captured_text(found: re.Match[str]) -> str:
    return (found[found.lastindex] if found.lastindex else "").strip()


def _unescaped(inside_json: str) -> str:
    try:
        return str(json.loads(f'"{inside_json}"'))
    except ValueError:
        return inside_json


def split_off_reminders(text: str, profile: Profile) -> SplitResult:
    """Split the agent's wrappers off the end of a result. Anywhere else, such a tag is a part of the output."""
    end = len(text)
    output_end = len(text)
    while profile.reminders_after != NEVER and (stripped := text[:end].rstrip()).endswith(">"):
        tag = stripped[-60:].rpartition("</")[2][:-1]
        end = stripped.rfind(f"<{tag}", max(len(text) - LONGEST_NOTES, 0))
        # No agent appends the user's own wrapper to a result, so an output that ends with one has only printed it.
        if end < 0 or _kind_of_wrapper(tag, profile) in (None, "words"):
            break
        if compiled(profile.reminders_after).search(text, 0, end):
            output_end = end
    return SplitResult(text[:output_end], text[output_end:])


def _kind_of_wrapper(tag: str, profile: Profile) -> Kind | None:
    return next((kind for tags, kind in profile.wrappers.items() if compiled(tags).fullmatch(tag)), None)


def _is_an_actions_output(message: Message, before: Message, profile: Profile) -> bool:
    """Return whether this user turn holds the output of an action, for an agent without tools."""
    if before.role != "assistant" or not compiled(profile.action).search(before.text):
        return False
    if compiled(profile.spoken).match(message.text):
        return False
    looks_printed = message.text.count("\n") >= MOST_TYPED_LINES
    return looks_printed or compiled(profile.output_turn).match(message.text.lstrip()) is not None


def _parts_of_user_turn(text: str, profile: Profile) -> list[Part]:
    words = ""
    others = []
    position = 0
    never_closed = set()
    for start_tag in _TAG_OPENS.finditer(text):
        tag = start_tag[1]
        if start_tag.start() < position or tag in never_closed or not (kind := _kind_of_wrapper(tag, profile)):
            continue
        end = text.find(f"</{tag}>", start_tag.end())
        if end < 0:
            never_closed.add(tag)
            continue
        inside = text[start_tag.end() : end].strip()
        words += text[position : start_tag.start()]
        if queued := compiled(profile.spoken).match(inside):
            words += _captured_text(queued)
        elif kind == "words":
            words += inside
        elif inside:
            others.append(Part(kind, inside))
        position = end + len(f"</{tag}>")
    words = (words + text[position:]).strip()
    return [Part("words", words), *others] if words else others
