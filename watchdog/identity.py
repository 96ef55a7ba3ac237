"""Which conversation a request belongs to, and why.

A reply with a random id settles it. Some servers only count their calls, and some agents have no calls, so two
conversations may hold the same replies. Then the turns between the replies have to agree as well.
"""

import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .branch import Branch
from .clock import without_times
from .messages import Prompt, digest, utf8
from .profiles import PROFILES
from .profiles.profile import compiled
from .transcript import OPENING, Transcript, is_distinct, is_unique, reply_name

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
    "side request: title",
    "side request: summary",
    "side request: suggestion",
    "side request: no tools",
    "side request: borrowed history",
]

RECENT_REPLIES = 8
SYSTEM_OPENING = 64
LONGEST_STUB = 400
MOST_SIDE_REQUESTS_IN_A_ROW = 5


class Trace(NamedTuple):
    """All that is stored of the turns between two replies."""

    words: str
    output_checksum: int
    output_length: int

    def contradicts(self, stored: "Trace") -> bool:
        is_stub = self.output_length <= min(stored.output_length / 2, LONGEST_STUB)
        return self.words != stored.words or (self.output_checksum != stored.output_checksum and not is_stub)


def trace_after(transcript: Transcript, mark: str) -> Trace:
    words, output = "", ""
    for at in transcript.after(mark):
        words += without_times(transcript.text_of("words", at))
        output += transcript.text_of("output", at).strip()
    return Trace(digest(words) if words else "", zlib.crc32(utf8(output)), len(output))


@dataclass(frozen=True)
class Candidate:
    """A stored conversation that has one of the request's recent replies, or its opening."""

    id: str
    newest_mark: str
    """The newest reply in its latest request."""
    relayed: str | None
    """Names the reply that the server gave to that request."""
    traces: Mapping[str, Trace]
    tips: Set[str] = frozenset()
    """Of all its branches. The traces are only those of the latest."""
    same_times: int = 0
    """How many of the request's messages it got with the same times of day, which traces leave out."""
    has_other_profile: bool = False
    """Then its traces took other texts for the user's words."""


@dataclass(frozen=True)
class _Evidence:
    shared_replies: int
    contradictions: int
    echoes_relayed: bool
    continues: bool

    @property
    def rank(self) -> tuple[int, int, bool, bool]:
        return self.shared_replies, -self.contradictions, self.echoes_relayed, self.continues


def shares_a_unique_reply(transcript: Transcript, marks: Iterable[str]) -> bool:
    return any(is_unique(mark) and transcript.has(mark) for mark in marks)


def recognise(transcript: Transcript, candidates: list[Candidate]) -> tuple[str, Reason] | None:
    """The id of the conversation that a request with replies goes on with. Candidates come most recent first."""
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
    branch, contradictions = Branch(transcript), 0
    for mark in shared:
        trace, stored = trace_after(transcript, mark), candidate.traces[mark]
        is_another_branch = trace.words != stored.words and branch.tip(mark) in candidate.tips
        contradictions += trace.contradicts(stored) and not is_another_branch
    return _Evidence(
        shared_replies=sum(mark != OPENING for mark in shared),
        contradictions=contradictions,
        echoes_relayed=reply_name(transcript.messages[transcript.newest_reply]) == candidate.relayed,
        continues=answered[-1] == candidate.newest_mark,
    )


def _is_convincing(transcript: Transcript, candidate: Candidate, evidence: _Evidence) -> bool:
    if not evidence.contradictions or shares_a_unique_reply(transcript, candidate.traces):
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
    """Tells an agent from its helpers."""

    system: str
    """Names only the system prompt's opening, which survives a change of mode."""
    tools: str | None

    @classmethod
    def of(cls, prompt: Prompt) -> "Setup":
        opening = without_times(prompt.system[: SYSTEM_OPENING * 2])[:SYSTEM_OPENING]
        return cls(digest(opening), digest(prompt.tools) if prompt.tools else None)

    def differences(self, other: "Setup") -> int:
        return (self.system != other.system) + (self.tools != other.tools)


def reason_to_borrow(prompt: Prompt, transcript: Transcript, owner: Setup, in_a_row: int) -> Reason | None:
    """Why a request with a known conversation's history is not its next turn. `in_a_row` counts such requests."""
    if compiled(transcript.profile.suggestion_request).match(transcript.text_of("words", len(transcript) - 1)):
        return "side request: suggestion"
    if Setup.of(prompt).differences(owner) < 2:
        return None
    # A side request lacks the tools by which its agent is known.
    if not prompt.tools and any(compiled(profile.summary_request).search(prompt.system) for profile in PROFILES):
        return "side request: summary"
    # If they go on and on, the user has handed the conversation to another agent.
    return "side request: borrowed history" if in_a_row < MOST_SIDE_REQUESTS_IN_A_ROW else None


def reason_to_stand_aside(prompt: Prompt, transcript: Transcript, *, agent_has_tools: bool) -> Reason | None:
    """Why a request with no known history is no conversation of the user's, unless it is continued."""
    if prompt.tools or transcript.replies:
        return None
    if any(compiled(profile.title_request).search(prompt.system[:400]) for profile in PROFILES):
        return "side request: title"
    return "side request: no tools" if agent_has_tools else None


def is_sub_agent(setup: Setup, main: Setup, *, main_awaits_tools: bool) -> bool:
    """Whether a new conversation of a single agent is a helper's, and not the user starting afresh."""
    return main.tools is not None and setup.differences(main) >= (1 if main_awaits_tools else 2)
