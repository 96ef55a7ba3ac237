"""Which conversation a request belongs to, and why.

A reply with a random id settles it. Some servers only count their calls, and some agents have no calls, so two
conversations may hold the same replies. Then the turns between the replies have to agree as well.
"""

import re
import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ..messages import Message, Prompt, digest, utf8
from ..profiles import PROFILES
from ..profiles.profile import compiled
from .branch import Branch
from .clock import without_times
from .transcript import BEFORE_FIRST_REPLY, Original, Transcript, is_distinct, is_unique, reply_name


class Reason(StrEnum):
    """Why a request was taken for a conversation's. The values are for the log."""

    NEW = "new conversation"
    SAME_HEADER = "same header"
    SAME_RUN = "same run"
    CHAINED_RESPONSE = "chained response"
    SAME_FIRST_WORDS = "same opening"
    CONTINUES_REPLY = "continues reply"
    SHARES_REPLIES = "shares replies"
    FORK = "fork of another conversation"
    FIRST_RELEASE = "stored by the first release"
    COMPACTED_BY_THE_AGENT = "compacted by the agent"
    TITLE = "side request: title"
    SUMMARY = "side request: summary"
    COMPACTION = "side request: compaction"
    SUGGESTION = "side request: suggestion"
    NO_TOOLS = "side request: no tools"
    BORROWED_HISTORY = "side request: borrowed history"


RECENT_REPLIES = 8
SYSTEM_START_LENGTH = 64
LONGEST_STUB = 400
MOST_SIDE_REQUESTS_IN_A_ROW = 5
_ASKS_FOR_A_SUMMARY = re.compile(r"summar|compaction|state_snapshot", re.IGNORECASE)


class Trace(NamedTuple):
    """All that is stored of the turns between two replies: checksums of the words and the outputs."""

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
    """A stored conversation that has one of the request's recent replies, or its first words."""

    id: str
    newest_mark: str
    """The mark of the newest reply in its latest request."""
    relayed: str | None
    """The name of the reply that the server gave to that request."""
    traces: Mapping[str, Trace]
    tips: Set[str] = frozenset()
    """The tips of all its branches. The traces are only those of the latest."""
    has_same_system: bool = False
    """Whether its latest request had the very same system prompt."""
    same_times: int = 0
    """How many of the request's messages it got with the same times of day, which traces leave out."""
    has_other_profile: bool = False
    """Whether it has another profile, so that its traces took other texts for the user's words."""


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
    """Return the id of the conversation that a request with replies goes on with. The most recent come first."""
    weighed = [(_weigh(transcript, candidate), candidate) for candidate in candidates]
    weighed.sort(key=lambda pair: (*pair[0].rank, pair[1].same_times), reverse=True)
    for evidence, candidate in weighed:
        if _is_convincing(transcript, candidate, evidence):
            if evidence.continues:
                return candidate.id, Reason.CONTINUES_REPLY
            return (
                candidate.id,
                Reason.SAME_FIRST_WORDS if candidate.newest_mark == BEFORE_FIRST_REPLY else Reason.SHARES_REPLIES,
            )
    return None


def _weigh(transcript: Transcript, candidate: Candidate) -> _Evidence:
    # What follows the newest reply is left out: after a rewind, it is expected to differ.
    answered = [BEFORE_FIRST_REPLY, *transcript.marks[:-1]]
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
        shared_replies=sum(mark != BEFORE_FIRST_REPLY for mark in shared),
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
    """Digests of the system prompt and the tools. They tell an agent from its sub-agents."""

    system: str
    """Only the system prompt's start, which survives a change of mode."""
    tools: str | None

    @classmethod
    def of(cls, prompt: Prompt) -> "Setup":
        start = without_times(prompt.system[: SYSTEM_START_LENGTH * 2])[:SYSTEM_START_LENGTH]
        return cls(digest(start), digest(prompt.tools) if prompt.tools else None)

    def differences(self, other: "Setup") -> int:
        return (self.system != other.system) + (self.tools != other.tools)


def side_request_with_history(prompt: Prompt, transcript: Transcript, owner: Setup, in_a_row: int) -> Reason | None:
    """Return why a request with a known conversation's history is not its next turn. `in_a_row` counts such."""
    last_words = transcript.text_of("words", len(transcript) - 1)
    if compiled(transcript.profile.suggestion_request).match(last_words):
        return Reason.SUGGESTION
    if compiled(transcript.profile.compaction_request).match(last_words):
        return Reason.COMPACTION
    differs_wholly = Setup.of(prompt).differences(owner) == 2
    if owner.tools and not prompt.tools:
        if differs_wholly and _is_a_summariser(prompt):
            return Reason.SUMMARY
        if transcript.replies and _asks_for_a_summary(transcript):
            return Reason.COMPACTION
    if not differs_wholly:
        return None
    # If they go on and on, the user has handed the conversation to another agent.
    return Reason.BORROWED_HISTORY if in_a_row < MOST_SIDE_REQUESTS_IN_A_ROW else None


def excerpt_of_a_summary(transcript: Transcript, reply: Message) -> str | None:
    """Return an excerpt by which to know the reply again, if it may be a summary for the agent's own compaction.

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
    """Return whether the history begins with the summary that the excerpt is from."""
    first_turns = [transcript.messages[at] for at in transcript.after(BEFORE_FIRST_REPLY)]
    return excerpt is not None and any(excerpt in message.text for message in first_turns)


def has_a_new_beginning(transcript: Transcript, traces: Mapping[str, Trace], last_length: int) -> bool:
    """Return whether the agent has put something else in the place of the turns with which its history began."""
    first_reply = next((mark for mark in traces if mark != BEFORE_FIRST_REPLY), None)
    if first_reply is None or transcript.has(first_reply) or BEFORE_FIRST_REPLY not in traces:
        return False
    has_shrunk = len(transcript) <= last_length * 3 / 4 or not any(
        map(transcript.has, traces.keys() - {BEFORE_FIRST_REPLY})
    )
    return has_shrunk and trace_after(transcript, BEFORE_FIRST_REPLY).words != traces[BEFORE_FIRST_REPLY].words


def aliases_of(reply: Message) -> dict[str, Original]:
    """Return the names that the reply has if an agent puts its reasoning before its text, as after a model switch."""
    name = reply_name(reply)
    if not reply.reasoning.strip() or is_unique(name):
        return {}
    thoughts = [reply.reasoning, f"<thinking>{reply.reasoning}</thinking>"]
    return {
        reply_name(reply.with_text(thought + reply.text)): Original(name, is_distinct(reply)) for thought in thoughts
    }


def side_request_without_history(prompt: Prompt, transcript: Transcript, *, agent_has_tools: bool) -> Reason | None:
    """Return why a request with no known history is no conversation of the user's, unless it is continued."""
    if prompt.tools or transcript.replies:
        return None
    # A person may ask for a title too, but only a program asks for it as JSON.
    last_words = transcript.text_of("words", len(transcript) - 1) if prompt.wants_json else ""
    instructions = f"{prompt.system[:400]}\n{last_words[:400]}"
    if any(compiled(profile.title_request).search(instructions) for profile in PROFILES):
        return Reason.TITLE
    if not agent_has_tools:
        return None
    return Reason.SUMMARY if _is_a_summariser(prompt) else Reason.NO_TOOLS


def _is_a_summariser(prompt: Prompt) -> bool:
    """Return whether the system prompt asks for a summary. A side request has no tools, so every profile is asked."""
    return any(compiled(profile.summary_request).search(prompt.system) for profile in PROFILES)


def is_sub_agent(setup: Setup, main: Setup, *, main_awaits_tools: bool) -> bool:
    """Return whether a new conversation of a single agent is a helper's, and not the user starting afresh."""
    return main.tools is not None and setup.differences(main) >= (1 if main_awaits_tools else 2)
