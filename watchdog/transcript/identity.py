"""Which conversation a request belongs to, and why.

A reply with a random id settles it. Some servers only count their calls, and some agents have no calls, so two
conversations may hold the same replies. Then the turns between the replies have to agree as well.
"""

import re
import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..messages import Message, Prompt, digest, utf8
from ..profiles import PROFILES
from ..profiles.profile import compiled
from .branch import Branch
from .clock import without_times
from .transcript import OPENING, Original, Transcript, is_distinct, is_unique, reply_name

Reason = Literal[
    "new conversation",
    "same header",
    "same run",
    "chained response",
    "same opening",
    "continues reply",
    "shares replies",
    "fork of another conversation",
    "stored by the first release",
    "compacted by the agent",
    "side request: title",
    "side request: summary",
    "side request: compaction",
    "side request: suggestion",
    "side request: no tools",
    "side request: borrowed history",
]

RECENT_REPLIES = 8
SYSTEM_OPENING = 64
LONGEST_STUB = 400
MOST_SIDE_REQUESTS_IN_A_ROW = 5
_ASKS_FOR_A_SUMMARY = re.compile(r"summar|compaction|state_snapshot", re.IGNORECASE)


class Trace(NamedTuple):
    """A trace is all that is stored of the turns between two replies: checksums of the words and the outputs."""

    words: str
    output_checksum: int
    output_length: int

    def contradicts(self, stored: "Trace") -> bool:
        is_stub = self.output_length <= min(stored.output_length / 2, LONGEST_STUB)
        return self.words != stored.words or (self.output_checksum != stored.output_checksum and not is_stub)


def trace_after(transcript: Transcript, mark: str) -> Trace:
    words = ""
    output = ""
    for at in transcript.after(mark):
        words += without_times(transcript.identifying_text(at))
        output += transcript.text_of("output", at).strip()
    return Trace(digest(words) if words else "", zlib.crc32(utf8(output)), len(output))


@dataclass(frozen=True)
class Candidate:
    """A candidate is a stored conversation that has one of the request's recent replies, or its opening."""

    id: str
    newest_mark: str
    """This names the newest reply in its latest request."""
    relayed: str | None
    """This names the reply that the server gave to that request."""
    traces: Mapping[str, Trace]
    tips: Set[str] = frozenset()
    """These are from all its branches, whereas the traces are only those of the latest."""
    has_same_system: bool = False
    """Its latest request had the very same system prompt."""
    same_times: int = 0
    """It got this many of the request's messages with the same times of day, which traces leave out."""
    has_other_profile: bool = False
    """If it has another profile, its traces took other texts for the user's words."""


@dataclass(frozen=True)
class _Evidence:
    shared_replies: int
    contradictions: int
    has_same_system: bool
    echoes_relayed: bool
    continues: bool

    @property
    def rank(self) -> tuple[int, int, bool, bool, bool]:
        return self.shared_replies, -self.contradictions, self.has_same_system, self.echoes_relayed, self.continues


def shares_a_unique_reply(transcript: Transcript, marks: Iterable[str]) -> bool:
    return any(is_unique(mark) and transcript.has(mark) for mark in marks)


def recognise(transcript: Transcript, candidates: list[Candidate]) -> tuple[str, Reason] | None:
    """Give the id of the conversation that a request with replies goes on with. The most recent come first."""
    weighed = [(_weigh(transcript, candidate), candidate) for candidate in candidates]
    weighed.sort(key=lambda pair: (*pair[0].rank, pair[1].same_times), reverse=True)
    for evidence, candidate in weighed:
        if _is_convincing(transcript, candidate, evidence):
            if evidence.continues:
                return candidate.id, "continues reply"
            return candidate.id, "same opening" if candidate.newest_mark == OPENING else "shares replies"
    return None


def _weigh(transcript: Transcript, candidate: Candidate) -> _Evidence:
    # What follows the newest reply is left out: after a rewind, it is expected to differ.
    answered = [OPENING, *transcript.marks[:-1]]
    shared = [mark for mark in answered if mark in candidate.traces]
    branch = Branch(transcript)
    contradictions = 0
    for mark in shared:
        trace = trace_after(transcript, mark)
        stored = candidate.traces[mark]
        is_another_branch = trace.words != stored.words and branch.tip(mark) in candidate.tips
        if trace.contradicts(stored) and not is_another_branch:
            contradictions += 1
    return _Evidence(
        shared_replies=sum(mark != OPENING for mark in shared),
        contradictions=contradictions,
        has_same_system=candidate.has_same_system,
        echoes_relayed=transcript.names[-1] == candidate.relayed,
        continues=answered[-1] == candidate.newest_mark,
    )


def _is_convincing(transcript: Transcript, candidate: Candidate, evidence: _Evidence) -> bool:
    if not evidence.contradictions or shares_a_unique_reply(transcript, candidate.traces):
        return True
    if evidence.echoes_relayed and is_unique(transcript.newest_mark):
        return True
    if not evidence.continues:
        return False
    # The agent rewrote something old. Its newest turns must then show that it goes on from the last request.
    is_telling = is_distinct(transcript.messages[transcript.newest_reply]) or candidate.has_other_profile
    if evidence.echoes_relayed and is_telling:
        return True
    last_seen = candidate.traces.get(candidate.newest_mark)
    return trace_after(transcript, candidate.newest_mark) == last_seen


class Setup(NamedTuple):
    """The setup is the system prompt and the tools, as digests. It tells an agent from its helpers."""

    system: str
    """This covers only the system prompt's opening, which survives a change of mode."""
    tools: str | None

    @classmethod
    def of(cls, prompt: Prompt) -> "Setup":
        opening = without_times(prompt.system[: SYSTEM_OPENING * 2])[:SYSTEM_OPENING]
        return cls(digest(opening), digest(prompt.tools) if prompt.tools else None)

    def differences(self, other: "Setup") -> int:
        return (self.system != other.system) + (self.tools != other.tools)


def reason_to_borrow(prompt: Prompt, transcript: Transcript, owner: Setup, in_a_row: int) -> Reason | None:
    """Say why a request with a known conversation's history is not its next turn. `in_a_row` counts such."""
    last_words = transcript.text_of("words", len(transcript) - 1)
    if compiled(transcript.profile.suggestion_request).match(last_words):
        return "side request: suggestion"
    if compiled(transcript.profile.compaction_request).match(last_words):
        return "side request: compaction"
    differs_wholly = Setup.of(prompt).differences(owner) == 2
    if owner.tools and not prompt.tools:
        if differs_wholly and _is_a_summariser(prompt):
            return "side request: summary"
        if transcript.replies and _asks_for_a_summary(transcript):
            return "side request: compaction"
    if not differs_wholly:
        return None
    # If they go on and on, the user has handed the conversation to another agent.
    return "side request: borrowed history" if in_a_row < MOST_SIDE_REQUESTS_IN_A_ROW else None


def excerpt_of_a_summary(transcript: Transcript, reply: Message) -> str | None:
    """If the reply may be a summary for the agent's own compaction, give a piece by which to know it again.

    It is from the end, since agents remove the reasoning at a summary's start.
    """
    if reply.calls or not transcript.replies or not _asks_for_a_summary(transcript):
        return None
    lines = [line.strip() for line in reply.text.splitlines() if len(line.strip()) >= 12 and line.isprintable()]
    excerpt = max(lines[-3:], key=len)[-80:] if lines else None
    return None if has_the_summary(transcript, excerpt) else excerpt


def _asks_for_a_summary(transcript: Transcript) -> bool:
    last = transcript.messages[-1]
    return last.role == "user" and _ASKS_FOR_A_SUMMARY.search(last.text) is not None


def has_the_summary(transcript: Transcript, excerpt: str | None) -> bool:
    """Tell whether the history begins with the summary that the excerpt is from."""
    opening = [transcript.messages[at] for at in transcript.after(OPENING)]
    return excerpt is not None and any(excerpt in message.text for message in opening)


def has_a_new_beginning(transcript: Transcript, traces: Mapping[str, Trace], last_length: int) -> bool:
    """Tell whether the agent has put something else in the place of the turns with which its history began."""
    first_reply = next((mark for mark in traces if mark != OPENING), None)
    if first_reply is None or transcript.has(first_reply) or OPENING not in traces:
        return False
    has_shrunk = len(transcript) <= last_length * 3 / 4 or not any(map(transcript.has, traces.keys() - {OPENING}))
    return has_shrunk and trace_after(transcript, OPENING).words != traces[OPENING].words


def aliases_of(reply: Message) -> dict[str, Original]:
    """After a change of model, some agents put each reply's reasoning before its text. Give the names it has then."""
    name = reply_name(reply)
    if not reply.reasoning.strip() or is_unique(name):
        return {}
    thoughts = [reply.reasoning, f"<thinking>{reply.reasoning}</thinking>"]
    return {
        reply_name(reply.with_text(thought + reply.text)): Original(name, is_distinct(reply)) for thought in thoughts
    }


def reason_to_stand_aside(prompt: Prompt, transcript: Transcript, *, agent_has_tools: bool) -> Reason | None:
    """Say why a request with no known history is no conversation of the user's, unless it is continued."""
    if prompt.tools or transcript.replies:
        return None
    # A person may ask for a title too, but only a program asks for it as JSON.
    last_words = transcript.text_of("words", len(transcript) - 1) if prompt.wants_json else ""
    instructions = f"{prompt.system[:400]}\n{last_words[:400]}"
    if any(compiled(profile.title_request).search(instructions) for profile in PROFILES):
        return "side request: title"
    if not agent_has_tools:
        return None
    return "side request: summary" if _is_a_summariser(prompt) else "side request: no tools"


def _is_a_summariser(prompt: Prompt) -> bool:
    """A side request lacks the tools by which its agent is known, so every profile is asked."""
    return any(compiled(profile.summary_request).search(prompt.system) for profile in PROFILES)


def is_sub_agent(setup: Setup, main: Setup, *, main_awaits_tools: bool) -> bool:
    """Tell whether a new conversation of a single agent is a helper's, and not the user starting afresh."""
    return main.tools is not None and setup.differences(main) >= (1 if main_awaits_tools else 2)
