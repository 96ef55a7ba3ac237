"""Gives each piece of text its kind. A message's role does not say whose words it holds."""

import re
from typing import Literal, NamedTuple

from .habits import habit
from .messages import Call, Message
from .prompts import COMPACTED

Kind = Literal["words", "rules", "plan", "reply", "output"]

LONGEST_SPOKEN_ANSWER_LINES = 5
LONGEST_NOTES = 20_000
_WRAPPER_OPENS = re.compile(rf"<({habit('wrapper tag').pattern})(?: [^<>]{{0,200}})?>", re.IGNORECASE)
_HANDOVER_HEADING = re.compile(
    r"\n\n# (User(?:[, ].*)?|Rules.*|Pinned by the user|Steps already taken|Files .*|Summary)\n"
)


class Part(NamedTuple):
    kind: Kind
    text: str
    name: str = ""
    """For rules: the skill that they are."""


def parts_of(message: Message, before: Message | None, call: Call | None, *, has_tools: bool) -> list[Part]:
    """`before` is the message before this one, and `call` is the call that it answers, if any."""
    if message.role == "assistant" and message.text.startswith(COMPACTED):
        return [Part("reply", message.text), *_parts_of_echoed_handover(message.text)]
    if message.role == "assistant":
        plans = [Part("plan", made.arguments) for made in message.calls if habit("plan tool").fullmatch(made.name)]
        return [Part("reply", message.text), *plans]
    if message.role == "system":
        return [Part("rules", message.text)]
    if message.role == "tool":
        return _parts_of_result(message.text, call)
    if before and before.role == "tool" and message.media and len(message.text) < 100:
        return [Part("output", message.text)]  # chat completions can carry a tool's image only in a user turn
    if before and not has_tools and _answers_an_action(message, before):
        return _parts_of_output_turn(message.text)
    if _is_rules_turn(message, before):
        return [Part("rules", message.text.strip())]
    return _parts_of_user_turn(message.text)


def _parts_of_echoed_handover(text: str) -> list[Part]:
    """An agent that asked for a summary got our handover, and keeps that in the place of its user's messages."""
    _, *pieces = _HANDOVER_HEADING.split(text)
    sections = list(zip(pieces[::2], pieces[1::2], strict=True))
    words = "\n\n".join(body for heading, body in sections if heading.startswith("User"))
    rules = [Part("rules", body) for heading, body in sections if heading.startswith("Rules")]
    return [Part("words", words), *rules] if words else rules


def _parts_of_result(text: str, call: Call | None) -> list[Part]:
    if call and habit("question tool").fullmatch(call.name):
        return [Part("words", text)]
    if call and habit("skill tool").fullmatch(call.name):
        names = [value for value in call.parsed().values() if isinstance(value, str)]
        return [Part("rules", text, names[0] if names else call.name)]
    output, notes = split_off_wrappers(text)
    return [Part("output", output), *_parts_of_user_turn(notes)]


def split_off_wrappers(text: str) -> tuple[str, str]:
    """An output, and the wrappers that the agent put after it. A wrapper in its middle is only a file's text."""
    end = len(text)
    while (stripped := text[:end].rstrip()).endswith(">"):
        tag = stripped[-60:].rpartition("</")[2][:-1]
        start = stripped.rfind(f"<{tag}", max(len(text) - LONGEST_NOTES, 0))
        if start < 0 or not habit("wrapper tag").fullmatch(tag):
            break
        end = start
    return text[:end], text[end:]


def _answers_an_action(message: Message, before: Message) -> bool:
    if before.role != "assistant" or not habit("action").search(before.text):
        return False
    looks_printed = message.text.count("\n") >= LONGEST_SPOKEN_ANSWER_LINES
    return looks_printed or habit("output turn").match(message.text.lstrip()) is not None


def _parts_of_output_turn(text: str) -> list[Part]:
    if habit("user's words").match(text):
        return _parts_of_user_turn(text)
    return _parts_of_result(text, None)


def _is_rules_turn(message: Message, before: Message | None) -> bool:
    text = message.text.lstrip()
    is_appended_card = before is not None and before.role == "user" and text.startswith(("# ", "## "))
    return is_appended_card or habit("rules turn").match(text) is not None


def _parts_of_user_turn(text: str) -> list[Part]:
    rules, words, position = [], "", 0
    while opening := _WRAPPER_OPENS.search(text, position):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            break
        inside = text[opening.end() : end].strip()
        words += text[position : opening.start()]
        if queued := habit("user's words").match(inside):
            words += queued[queued.lastindex or 0]
        elif inside:
            rules.append(Part("rules", inside))
        position = end + len(closing)
    words = (words + text[position:]).strip()
    return [Part("words", words), *rules] if words else rules
