"""Gives the model hidden text back. Every request carries the whole history, so nothing has to be stored for it."""

import re

from .calls import action_of, command_of, file_uses, label
from .cuts import readable
from .habits import habit
from .history import History
from .messages import Call, Prompt
from .parts import split_off_wrappers
from .prompts import NOTHING_RECALLED, OFFERED, RECALLED
from .search import Source, matches, passages
from .steps import call_behind
from .transcript import Transcript
from .window import Window

LONGEST_POINTER = 500
LONGEST_QUESTION = 400
LONGEST_OFFER = 500
FEWEST_TERMS_FOR_AN_OFFER = 2

_RECALL = re.compile(r"""(?:^|[;&|(\n])\s*(?:\S*/)?lcs\s+recall\b((?:"[^"]*"|'[^']*'|(?!\d?>)[^;&|\n)])*)""")
_NO_OUTPUT_OF_ITS_OWN = re.compile(r"\d?>&?\s*\S+|\|[^;&\n]*|\bcd\s+\S+|[\s;&()]")


def has_a_shell(prompt: Prompt, transcript: Transcript) -> bool:
    names = list(prompt.tool_names)
    if not names:
        actions = (action_of(transcript.messages[at]) for at in transcript.replies[-8:])
        names = [action[0] for action in actions if action]
    return any(habit("shell tool").fullmatch(name) for name in names)


def with_recalls(history: History, window: Window) -> History:
    """Answer what has come since the model's last reply. Each answer is an edit, and so it stays the same."""
    transcript = history.transcript
    for at in range(max(transcript.newest_reply + 1, history.start), len(transcript)):
        if at in history.edits:
            continue
        if call := call_behind(transcript, at):
            text = _answer_to_a_recall(history, at, call, window) or _text_that_is_pointed_to(history, at, call)
        else:
            text = _question_with_passages(history, at)
        if text:
            history = history.with_edit("recall", at, history.messages[at].with_text(text))
    return history


def _answer_to_a_recall(history: History, at: int, call: Call, window: Window) -> str | None:
    command = command_of(call) or ""
    queries = _RECALL.findall(command)
    if not queries or history.transcript.kind(at) != "output":
        return None
    sources, max_bytes = _hidden_sources(history), min(max(window.tokens // 4, 1000), 6000) // len(queries)
    found = "\n".join(filter(None, (passages(matches(query, sources), sources, max_bytes, 2) for query in queries)))
    output, wrappers = split_off_wrappers(history.messages[at].text)
    ran_something_else = _NO_OUTPUT_OF_ITS_OWN.sub("", _RECALL.sub("", command))
    answer = f"{RECALLED}\n{found}" if found else NOTHING_RECALLED
    return "\n\n".join(filter(None, [answer, output if ran_something_else else "", wrappers]))


def _text_that_is_pointed_to(history: History, at: int, call: Call) -> str | None:
    """Some agents answer a second read with "unchanged", and do not know that the first is out of sight."""
    if not _only_points(history.messages[at].text) or command_of(call) is not None:
        return None
    is_in_sight = False
    for earlier in reversed(range(at)):
        other = history.transcript.call_of(earlier)
        if other and _ask_for_the_same(call, other):
            is_whole = earlier >= history.start and history.shown(earlier).text == history.whole(earlier).text
            is_in_sight |= is_whole and not _only_points(history.shown(earlier).text)
            if not _only_points(history.messages[earlier].text):
                return None if is_in_sight else history.messages[earlier].text
    return None


def _only_points(text: str) -> bool:
    return len(text) <= LONGEST_POINTER and habit("unchanged").search(text) is not None


def _ask_for_the_same(call: Call, other: Call) -> bool:
    if call.name != other.name:
        return False
    whole_files = [path for path, use in file_uses(call) if use == "read"]
    return call.parsed() == other.parsed() or any((path, "read") in file_uses(other) for path in whole_files)


def _question_with_passages(history: History, at: int) -> str | None:
    """A small model does not think of recalling, so the user's question brings the lines that clearly match it."""
    message = history.messages[at]
    words = history.transcript.text_of("words", at)
    if message.role != "user" or len(words) > LONGEST_QUESTION or not re.search("[?\uff1f]", words):
        return None
    sources = _hidden_sources(history, outputs_only=True)
    found = [match for match in matches(words, sources) if match.terms >= FEWEST_TERMS_FOR_AN_OFFER]
    offer = passages(found[:3], sources, LONGEST_OFFER, 1)
    return f"{OFFERED}\n{offer}\n\n{message.text}" if offer else None


def _hidden_sources(history: History, *, outputs_only: bool = False) -> list[Source]:
    """All since the last clear that is behind the handover, or dropped, cut or shortened. Oldest first."""
    transcript, sources = history.transcript, []
    for at in range(history.origin, len(transcript)):
        is_hidden = at < history.start or (at in history.edits and not history.is_edited(at, "recall"))
        if not is_hidden or (outputs_only and transcript.kind(at) != "output"):
            continue
        message, call = transcript.messages[at], call_behind(transcript, at)
        if call and not _RECALL.search(command_of(call) or ""):
            sources.append(Source.of(label(call), readable(message.text)))
        elif message.role == "assistant":
            sources.append(Source.of("your reply", f"{message.reasoning}\n{message.text}"))
            calls = [made for made in message.calls if not _RECALL.search(command_of(made) or "")]
            sources += [Source.of(f"your call {label(made)}", readable(made.arguments)) for made in calls]
        elif not call:
            name = "the user's message" if transcript.kind(at) == "words" else f"earlier {transcript.kind(at)}"
            sources.append(Source.of(name, message.text))
    return sources
