"""Gives the model hidden text back. Every request carries the whole history, so nothing has to be stored for it."""

import bisect
import re
from collections.abc import Mapping

from ..history.history import ADDITIONS, History
from ..history.steps import call_of_output
from ..messages import Call
from ..profiles.profile import Profile, compiled
from ..prompts import NOTHING_RECALLED, OFFERED, RECALLED
from ..transcript.calls import command_of, file_uses, label
from ..transcript.outputs import readable
from ..transcript.parts import split_off_reminders
from ..transcript.shell import recalls_in
from ..window import Window
from .search import Match, Source, matches, passages

LONGEST_POINTER = 500
LONGEST_QUESTION = 400
LONGEST_OFFER = 500
MOST_LINES_OF_A_RARE_TERM = 3

_TERM = re.compile(r"`([^`\n]{4,60})`|\b([A-Za-z][\w.-]{3,60}\w)", re.ASCII)
_NO_PLAIN_WORD = re.compile(r"_|[a-z][A-Z]|[A-Za-z]-?\d|\w\.\w\w")


def with_recalls(
    history: History, window: Window, system: str, descriptions: Mapping[str, str] | None = None
) -> History:
    """Write the result of each recall since the model's last reply. Each is an edit, so later requests repeat it.

    `descriptions` has what the definitions of slim tools lack.
    """
    transcript = history.transcript
    for at in range(max(transcript.newest_reply + 1, history.start), len(transcript)):
        if at in history.edits:
            continue
        if call := call_of_output(transcript, at):
            recalled = _result_of_a_recall(history, at, call, window, descriptions or {})
            text = recalled or _text_that_is_pointed_to(history, at, call)
        else:
            text = _question_with_passages(history, at, system)
        if text:
            history = history.with_edit("recall", at, history.messages[at].with_text(text))
    return history


def _result_of_a_recall(
    history: History, at: int, call: Call, window: Window, descriptions: Mapping[str, str]
) -> str | None:
    """Return what `lcs recall` finds, or None if the call did not run it."""
    profile = history.transcript.profile
    queries, ran_something_else = recalls_in(command_of(call, profile) or "")
    if not queries or history.transcript.kind(at) != "output":
        return None
    sources = _hidden_sources(history)
    max_bytes = min(max(window.tokens // 4, 1000), 6000) // len(queries)
    sections = []
    for query in queries:
        if tools := [word for word in re.findall(r"[\w.-]+", query) if word in descriptions]:
            sections.append(f"From the description of the tool {tools[0]}:\n{descriptions[tools[0]]}")
        sections.append(passages(matches(query, sources), sources, max_bytes, around=2))
    found = "\n".join(filter(None, sections))
    output, reminders = split_off_reminders(history.messages[at].text, profile)
    result = f"{RECALLED}\n{found}" if found else NOTHING_RECALLED
    return "\n\n".join(filter(None, [result, output if ran_something_else else "", reminders]))


def _text_that_is_pointed_to(history: History, at: int, call: Call) -> str | None:
    """Return the earlier result that an "unchanged" points to, if the model can no longer see it.

    Some agents respond to a second read that way, and do not know that we have hidden the first.
    """
    profile = history.transcript.profile
    if not _only_points(history.messages[at].text, profile) or command_of(call, profile) is not None:
        return None
    is_in_sight = False
    for earlier in reversed(range(at)):
        other = history.transcript.call_of(earlier)
        if other and _ask_for_the_same(call, other, profile):
            is_whole = earlier >= history.start and history.shown(earlier).text == history.whole(earlier).text
            is_in_sight |= is_whole and not _only_points(history.shown(earlier).text, profile)
            if not _only_points(history.messages[earlier].text, profile):
                return None if is_in_sight else history.messages[earlier].text
    return None


def _only_points(text: str, profile: Profile) -> bool:
    """Return whether the result says no more than that an earlier one still holds."""
    output = split_off_reminders(text, profile).output.strip()
    return len(output) <= LONGEST_POINTER and compiled(profile.unchanged).fullmatch(output) is not None


def _ask_for_the_same(call: Call, other: Call, profile: Profile) -> bool:
    if call.name != other.name:
        return False
    whole_files = [file for file in file_uses(call, profile) if file.use == "read"]
    return call.parsed() == other.parsed() or any(file in file_uses(other, profile) for file in whole_files)


def _question_with_passages(history: History, at: int, system: str) -> str | None:
    """Return the user's question with the hidden lines that hold a name from it.

    A small model does not think of recalling them by itself.
    """
    message = history.messages[at]
    words = history.transcript.text_of("words", at)
    if message.role != "user" or len(words) > LONGEST_QUESTION or not re.search("[?\uff1f]", words):
        return None
    terms = [quoted or bare for quoted, bare in _TERM.findall(words) if quoted or _NO_PLAIN_WORD.search(bare)]
    if not terms:
        return None
    for seen in history.view(at):
        texts = [seen.text, *(call.arguments for call in seen.calls)]
        terms = [term for term in terms if term not in system and not any(term in text for text in texts)]
    sources = _hidden_sources(history, terms) if terms else []
    found = [match for term in terms for match in _lines_of_a_rare_term(term, sources)]
    offer = passages(found, sources, LONGEST_OFFER, around=1)
    return f"{OFFERED}\n{offer}\n\n{message.text}" if offer else None


def _lines_of_a_rare_term(term: str, sources: list[Source]) -> list[Match]:
    """Return the term's lines if it is rare, from its newest output only: older ones may be out of date."""
    exact = re.compile(rf"(?<!\w){re.escape(term)}(?!\w)")
    found = [
        Match(1, number, at)
        for number, source in enumerate(sources)
        for at, line in enumerate(source.lines)
        if term in line and exact.search(line)
    ]
    is_rare = len({sources[match.source].lines[match.line] for match in found}) <= MOST_LINES_OF_A_RARE_TERM
    return [match for match in found if is_rare and match.source == found[-1].source]


def _hidden_sources(history: History, terms: list[str] | None = None) -> list[Source]:
    """Return each hidden text since the last clear, oldest first. With `terms`, only outputs that have one."""
    transcript = history.transcript
    profile = transcript.profile
    sources = []
    for at in range(history.origin, len(transcript)):
        message = transcript.messages[at]
        if at >= history.start and all(edit.kind in ("recall", *ADDITIONS) for edit in history.edits.get(at, ())):
            continue
        if terms and not (any(term in message.text for term in terms) and transcript.kind(at) == "output"):
            continue
        call = call_of_output(transcript, at)
        age = len(transcript.replies) - bisect.bisect_right(transcript.replies, at) + 1
        if call and not _is_a_recall(call, profile):
            sources.append(Source.of(label(call, profile), readable(message.text), age))
        elif message.role == "assistant":
            sources.append(Source.of("your reply", f"{message.reasoning}\n{message.text}", age))
            calls = [made for made in message.calls if not _is_a_recall(made, profile)]
            sources += [Source.of(f"your call {label(made, profile)}", readable(made.arguments), age) for made in calls]
        elif not call:
            name = "the user's message" if transcript.kind(at) == "words" else f"earlier {transcript.kind(at)}"
            sources.append(Source.of(name, message.text, age))
    return sources


def _is_a_recall(call: Call, profile: Profile) -> bool:
    return "recall" in call.arguments and bool(recalls_in(command_of(call, profile) or "").queries)
