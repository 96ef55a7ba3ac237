"""Looks in the store for the conversation whose history a request has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ...store import Store, format_1
from ...store.records import Conversation
from ...watchdog.history.history import History
from ...watchdog.messages import Prompt, digest
from ...watchdog.profiles import PARENT_HEADERS, SESSION_HEADERS, SUB_AGENT_HEADERS
from ...watchdog.transcript import identity
from ...watchdog.transcript.branch import anchors_after_gaps
from ...watchdog.transcript.clock import names_of_timed_messages, without_times
from ...watchdog.transcript.identity import RECENT_REPLIES, Candidate, Reason, Setup, trace_after
from ...watchdog.transcript.transcript import BEFORE_FIRST_REPLY, Transcript, is_unique
from ..draft import Draft
from ..service import Service


class Found(NamedTuple):
    conversation: Conversation
    reason: Reason


def read_transcript(store: Store, prompt: Prompt) -> Transcript:
    """Return the transcript, with each reply as the model wrote it and under the name that it first had."""
    transcript = Transcript.of(replace(prompt, messages=store.replies.restore(prompt.messages)))
    originals = store.traces.originals([name for name in transcript.names if not is_unique(name)])
    return transcript.with_originals(originals) if originals else transcript


def history_of(store: Store, conversation_id: str, transcript: Transcript) -> History:
    """Return the transcript as an unedited history of this conversation."""
    if all(map(is_unique, transcript.marks)):
        return History(transcript)
    known = anchors_after_gaps(transcript, store.traces.marks(conversation_id), store.traces.anchors(conversation_id))
    return History(transcript, known_anchors=known)


def find(service: Service, draft: Draft, transcript: Transcript) -> Found | None:
    """Return the request's conversation, with its edits ready to replay."""
    found = (
        _by_name(service, draft) or _by_history(service, draft, transcript) or _by_summary(service, draft, transcript)
    )
    if found and found.conversation.visit.newest_mark is None:
        format_1.take_up(service.database, found.conversation.id, transcript)
    return found


def forked_from(service: Service, prompt: Prompt, transcript: Transcript) -> Conversation | None:
    """Return the conversation from which a history under a new id was forked."""
    similar = service.store.traces.with_any_mark(transcript.marks[-RECENT_REPLIES:])
    found = _best_of(service.store, prompt, transcript, similar)
    return found.conversation if found else None


def caller_of(store: Store, headers: Mapping[str, str]) -> Conversation | None:
    """Return the conversation that a sub-agent's headers name. Some sub-agents have their caller's session id."""
    named = [headers[name] for name in (*PARENT_HEADERS, *SESSION_HEADERS) if headers.get(name)]
    return next(filter(None, (store.with_header(digest(session)) for session in named)), None)


def header_name(headers: Mapping[str, str]) -> str | None:
    """Return a digest of the id that the agent sent, with a sub-agent's own, as that may share its parent's."""
    own = [headers[name] for name in SESSION_HEADERS if headers.get(name)]
    sub_agent = [headers[name] for name in SUB_AGENT_HEADERS if headers.get(name)]
    return digest(own[0], *sub_agent[:1]) if own else None


def name_of_the_system_prompt(prompt: Prompt) -> str:
    return digest(without_times(prompt.system))


def _by_name(service: Service, draft: Draft) -> Found | None:
    if service.wrapped and service.wrapped.metered_only and (current := service.store.latest(service.run)):
        return Found(current, Reason.SAME_RUN)
    if (header := header_name(draft.request.headers)) and (named := service.store.with_header(header)):
        return Found(named, Reason.SAME_HEADER)
    if draft.prompt.continues and (chained := service.store.with_response_id(digest(draft.prompt.continues))):
        return Found(chained, Reason.CHAINED_RESPONSE)
    return None


def _by_history(service: Service, draft: Draft, transcript: Transcript) -> Found | None:
    traces = service.store.traces
    unanswered = _eligible(draft, traces.still_at(trace_after(transcript, BEFORE_FIRST_REPLY).words))
    if not transcript.replies:
        retried = [other for other in unanswered if _awaits_a_retry(service, other, draft.prompt)]
        return Found(retried[0], Reason.SAME_FIRST_WORDS) if retried else None

    relayed = traces.that_relayed(transcript.names[-1])
    found = None
    # All of the marks are tried only if need be, as for a session that went on for a while without lcs.
    for marks in (transcript.marks[-RECENT_REPLIES:], transcript.marks):
        similar = _eligible(draft, unanswered + relayed + traces.with_any_mark(marks))
        found = _best_of(service.store, draft.prompt, transcript, similar)
        if found and (found.reason is not Reason.SAME_FIRST_WORDS or len(marks) == len(transcript.marks)):
            break
    if not found or found.reason is Reason.SAME_FIRST_WORDS:
        older = format_1.recognise(service.database, transcript)
        if older and _eligible(draft, [older]):
            return Found(older, Reason.FIRST_RELEASE)
    return found


def _by_summary(service: Service, draft: Draft, transcript: Transcript) -> Found | None:
    """Find the conversation by the summary that the agent has had written for its own compaction."""
    for other in _eligible(draft, service.store.awaiting_the_agents_compaction()):
        if identity.has_the_summary(transcript, other.agents_summary):
            return Found(other, Reason.COMPACTED_BY_THE_AGENT)
    return None


def _eligible(draft: Draft, conversations: list[Conversation]) -> list[Conversation]:
    """Return each once, the most recent first. One that the agent gave another id is not this one."""
    has_header = header_name(draft.request.headers) is not None
    by_id = {other.id: other for other in conversations if not (has_header and other.visit.header)}
    return sorted(by_id.values(), key=lambda other: other.visit.active, reverse=True)


def _best_of(store: Store, prompt: Prompt, transcript: Transcript, similar: list[Conversation]) -> Found | None:
    started = [other for other in similar if other.visit.newest_mark != BEFORE_FIRST_REPLY]
    if len(started) == 1 and _continues_a_unique_reply(transcript, started[0]):
        return Found(started[0], Reason.CONTINUES_REPLY)
    timed = names_of_timed_messages(transcript)
    system = name_of_the_system_prompt(prompt)
    candidates = [
        Candidate(
            other.id,
            other.visit.newest_mark or BEFORE_FIRST_REPLY,
            other.last_turn.relayed,
            store.traces.of(other.id),
            store.traces.tips(other.id),
            has_same_system=other.visit.whole_system == system,
            same_times=len(timed & store.steady.clocks(other.id).keys()),
            has_other_profile=other.visit.profile != transcript.profile.name,
        )
        for other in similar
    ]
    if not (recognised := identity.recognise(transcript, candidates)):
        return None
    conversation_id, reason = recognised
    return Found(next(other for other in similar if other.id == conversation_id), reason)


def _continues_a_unique_reply(transcript: Transcript, conversation: Conversation) -> bool:
    """Return whether this is the usual case, which needs no comparing."""
    mark = conversation.visit.newest_mark
    return mark is not None and is_unique(mark) and transcript.marks[-2:-1] == [mark]


def _awaits_a_retry(service: Service, conversation: Conversation, prompt: Prompt) -> bool:
    """Return whether the conversation's first request is known to have failed. Otherwise its reply may yet come."""
    visit = conversation.visit
    is_over = visit.run == service.run and not service.in_flight[conversation.id]
    has_failed = is_over and not conversation.last_turn.relayed
    return has_failed and Setup(visit.system, visit.tools) == Setup.of(prompt)
