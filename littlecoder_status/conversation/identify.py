"""Finds or starts the stored conversation that a request belongs to."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..store import format_1
from ..store.records import Conversation, Visit
from ..text import excerpt
from ..watchdog import identity
from ..watchdog.branch import Branch
from ..watchdog.clock import names_of_timed_messages
from ..watchdog.identity import RECENT_REPLIES, Candidate, Reason, Setup, trace_after
from ..watchdog.messages import Prompt, digest
from ..watchdog.profiles import SESSION_HEADERS, SUB_AGENT_HEADERS
from ..watchdog.transcript import OPENING, Transcript, is_unique, reply_name
from . import branches
from .draft import Draft
from .occasion import Occasion
from .service import Service

LIVE_SECONDS = 15 * 60

Found = tuple[Conversation, Reason]


@dataclass(frozen=True)
class Identity:
    conversation: Conversation
    reason: Reason
    reason_is_new: bool = False
    borrows: bool = False
    pins_left_behind: tuple[str, ...] = ()

    @property
    def occasion(self) -> Occasion:
        if self.conversation.visit.metered_only:
            return Occasion.METERED
        return Occasion.SIDE if self.borrows else Occasion.TURN


def identify(service: Service, draft: Draft, transcript: Transcript) -> Identity:
    prompt, header = draft.prompt, _header_name(draft.request.headers)
    found = find(service, draft, transcript)
    if found and not _is_metered_only(service, prompt):  # what such an agent spends on summaries is in its totals
        known, memory = found[0], service.memory(found[0].id)
        owner = Setup(known.visit.system, known.visit.tools)
        reason = identity.reason_to_borrow(prompt, transcript, owner, memory.side_requests_in_a_row)
        has_own_history = not prompt.tools and not transcript.replies and owner.tools is not None
        if reason and (not has_own_history or reason == "side request: summary"):
            memory.side_requests_in_a_row += 1
            service.last_side_request = time.time()
            if reason == "side request: summary":
                service.store.pins.keep_on_every_branch(known)
            return Identity(known, reason, borrows=True, reason_is_new=True)
        memory.side_requests_in_a_row = 0
        if reason:
            return _start(service, draft, transcript, header=None, beside=known)
        if not owner.tools and known.visit.newest_mark == OPENING and prompt.tools and found[1] == "same header":
            # It was only a side request, which came first under the same id.
            service.store.set_visit(known.id, replace(known.visit, side=True, header=None))
            found = None
    if not found:
        return _start(service, draft, transcript, header, beside=_live_conversation(service))
    return _go_on(service, draft, transcript, *found)


def find(service: Service, draft: Draft, transcript: Transcript) -> Found | None:
    """The conversation whose history this request has, with its edits ready to replay."""
    found = _by_name(service, draft) or _by_history(service, draft, transcript)
    if found and found[0].visit.newest_mark is None:
        format_1.take_up(service.database, found[0].id, transcript)
    return found


def _by_name(service: Service, draft: Draft) -> Found | None:
    if service.wrapped and service.wrapped.metered_only and (current := service.store.latest(service.run)):
        return current, "same run"
    if (header := _header_name(draft.request.headers)) and (named := service.store.with_header(header)):
        return named, "same header"
    if draft.prompt.continues and (chained := service.store.with_response_id(digest(draft.prompt.continues))):
        return chained, "chained response"
    return None


def _by_history(service: Service, draft: Draft, transcript: Transcript) -> Found | None:
    traces = service.store.traces
    unanswered = _eligible(draft, traces.still_at(trace_after(transcript, OPENING).words))
    if not transcript.replies:
        retried = [other for other in unanswered if _awaits_a_retry(service, other, draft.prompt)]
        return (retried[0], "same opening") if retried else None

    relayed = traces.that_relayed(reply_name(transcript.messages[transcript.newest_reply]))
    found = None
    # All of the marks only if need be, as for a session that went on for a while without lcs.
    for marks in (transcript.marks[-RECENT_REPLIES:], transcript.marks):
        found = _best_of(service, transcript, _eligible(draft, unanswered + relayed + traces.with_any_mark(marks)))
        if found and (found[1] != "same opening" or len(marks) == len(transcript.marks)):
            break
    if not found or found[1] == "same opening":
        older = format_1.recognise(service.database, transcript)
        if older and _eligible(draft, [older]):
            return older, "stored by the first release"
    return found


def _eligible(draft: Draft, conversations: list[Conversation]) -> list[Conversation]:
    """Each once, the most recent first. One that the agent gave another id is not this one."""
    has_header = _header_name(draft.request.headers) is not None
    by_id = {other.id: other for other in conversations if not (has_header and other.visit.header)}
    return sorted(by_id.values(), key=lambda other: other.visit.active, reverse=True)


def _best_of(service: Service, transcript: Transcript, similar: list[Conversation]) -> Found | None:
    by_id = {other.id: other for other in similar}
    started = [other for other in similar if other.visit.newest_mark != OPENING]
    if len(started) == 1 and _continues_a_unique_reply(transcript, started[0]):
        return started[0], "continues reply"
    traces, timed = service.store.traces, names_of_timed_messages(transcript)
    candidates = [
        Candidate(
            other.id,
            other.visit.newest_mark or OPENING,
            other.last_turn.relayed,
            traces.of(other.id),
            traces.tips(other.id),
            same_times=len(timed & service.store.steady.clocks(other.id).keys()),
            has_other_profile=other.visit.profile != transcript.profile.name,
        )
        for other in similar
    ]
    recognised = identity.recognise(transcript, candidates)
    return (by_id[recognised[0]], recognised[1]) if recognised else None


def _continues_a_unique_reply(transcript: Transcript, conversation: Conversation) -> bool:
    """The usual case, which needs no comparing."""
    mark = conversation.visit.newest_mark
    return mark is not None and is_unique(mark) and transcript.marks[-2:-1] == [mark]


def _awaits_a_retry(service: Service, conversation: Conversation, prompt: Prompt) -> bool:
    """An opening repeats only one that we know to have failed: another's answer may yet come."""
    visit = conversation.visit
    is_over = visit.run == service.run and not service.in_flight[conversation.id]
    has_failed = is_over and not conversation.last_turn.relayed
    return has_failed and Setup(visit.system, visit.tools) == Setup.of(prompt)


def _start(
    service: Service, draft: Draft, transcript: Transcript, header: str | None, beside: Conversation | None
) -> Identity:
    """`beside` is the conversation that the agent is busy with, if any."""
    agent_has_tools = beside is not None and beside.visit.tools is not None
    aside = identity.reason_to_stand_aside(draft.prompt, transcript, agent_has_tools=agent_has_tools)
    forked_from = _forked_from(service, transcript) if header else None
    reason = aside or ("fork of another conversation" if forked_from else "new conversation")
    visit = _visit(service, draft, transcript, reason, None if aside else header)
    if service.wrapped and not header and beside:
        main = Setup(beside.visit.system, beside.visit.tools)
        is_helper = identity.is_sub_agent(Setup.of(draft.prompt), main, main_awaits_tools=beside.last_turn.awaits_tools)
        visit = replace(visit, nested=visit.nested or (is_helper and not aside))
    started = Conversation(secrets.token_hex(4), _title(transcript), visit.active, replace(visit, side=bool(aside)))
    is_for_another = header is not None and beside is not None and beside.visit.header != header
    parent = beside.id if aside and beside and not is_for_another else None
    service.store.add(started, trace_after(transcript, OPENING).words, parent)
    if not aside:
        service.store.claim_side_requests(started)
    _save_traces(service, started.id, transcript, [OPENING, *transcript.marks])
    if forked_from:
        branches.inherit(service.store, forked_from, started, transcript)
    return Identity(started, reason, reason_is_new=True)


def _forked_from(service: Service, transcript: Transcript) -> Conversation | None:
    """For a history that comes under a new id."""
    similar = service.store.traces.with_any_mark(transcript.marks[-RECENT_REPLIES:])
    found = _best_of(service, transcript, similar)
    return found[0] if found else None


def _go_on(service: Service, draft: Draft, transcript: Transcript, known: Conversation, reason: Reason) -> Identity:
    header = _header_name(draft.request.headers) or known.visit.header
    visit = _visit(service, draft, transcript, reason, header)
    if service.wrapped and not header and known.visit.nested and not _is_spoken_to(transcript):
        visit = replace(visit, nested=True)
    visit = replace(visit, side=known.visit.side and not transcript.replies)
    service.store.set_visit(known.id, visit)

    marks, last = [OPENING, *transcript.marks], known.visit.newest_mark
    if last is not None and transcript.has(last):
        # Marks that do not prove who they belong to need every checksum up to date.
        marks = marks[marks.index(last) :] if is_unique(last) or reason != "continues reply" else marks
    else:
        branches.leave_the_old_one(service.store, known.id, transcript)
    left_behind = branches.take_the_pins_along(service.store, known, transcript)
    _save_traces(service, known.id, transcript, marks)
    return Identity(replace(known, visit=visit), reason, reason != known.visit.reason, pins_left_behind=left_behind)


def _save_traces(service: Service, conversation: str, transcript: Transcript, marks: list[str]) -> None:
    traces = {mark: trace_after(transcript, mark) for mark in marks}
    if len(traces) > 2:
        stored = service.store.traces.of(conversation)
        traces = {mark: trace for mark, trace in traces.items() if stored.get(mark) != trace}
    service.store.traces.save(conversation, traces)
    service.store.traces.save_tips(conversation, Branch(transcript), [*traces, transcript.newest_mark])


def _visit(service: Service, draft: Draft, transcript: Transcript, reason: Reason, header: str | None) -> Visit:
    setup = Setup.of(draft.prompt)
    return Visit(
        active=time.time(),
        run=service.run,
        agent=service.wrapped.command if service.wrapped else None,
        header=header,
        reason=reason,
        newest_mark=transcript.newest_mark,
        tip=Branch(transcript).newest_tip,
        folder=service.wrapped.folder if service.wrapped else None,
        profile=transcript.profile.name,
        system=setup.system,
        tools=setup.tools,
        nested=any(name in draft.request.headers for name in SUB_AGENT_HEADERS),
        metered_only=_is_metered_only(service, draft.prompt),
    )


def _is_metered_only(service: Service, prompt: Prompt) -> bool:
    return prompt.continues is not None or (service.wrapped is not None and service.wrapped.metered_only)


def _is_spoken_to(transcript: Transcript) -> bool:
    """A conversation that a person goes on talking to was no sub-agent's after all."""
    if not transcript.replies or transcript.messages[transcript.newest_reply].calls:
        return False
    return (transcript.latest_words() or 0) > transcript.newest_reply


def _live_conversation(service: Service) -> Conversation | None:
    current = service.store.latest(service.run)
    if current is None or service.wrapped or service.in_flight[current.id]:
        return current
    return current if time.time() - current.visit.active < LIVE_SECONDS else None


def _header_name(headers: Mapping[str, str]) -> str | None:
    """Sub-agents may share their parent's id, so their own is part of the name."""
    own = [headers[name] for name in SESSION_HEADERS if headers.get(name)]
    sub_agent = [headers[name] for name in SUB_AGENT_HEADERS if headers.get(name)]
    return digest(own[0], *sub_agent[:1]) if own else None


def _title(transcript: Transcript) -> str:
    said = (transcript.text_of("words", at) for at in transcript.after(OPENING))
    return excerpt(next(filter(None, said), ""), 60)
