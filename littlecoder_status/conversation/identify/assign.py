"""Makes a turn of a request: finds or starts its conversation, and decides on its occasion."""

import secrets
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ...dialects.values import MALFORMED
from ...status import advice_on_own_compaction
from ...store import Store
from ...store.events import EventKind
from ...store.records import Conversation, Visit
from ...text import counted, excerpt
from ...watchdog.history.history import History
from ...watchdog.messages import Prompt
from ...watchdog.profiles import SUB_AGENT_HEADERS
from ...watchdog.transcript import identity
from ...watchdog.transcript.clock import Clocks
from ...watchdog.transcript.identity import Reason, Setup, trace_after
from ...watchdog.transcript.transcript import BEFORE_FIRST_REPLY, Original, Transcript, is_unique
from ..draft import Draft, Request
from ..occasion import METERED, SIDE_REQUEST, TURN
from ..scope import Scope
from ..service import Service
from ..turn import Turn
from .recognise import (
    Found,
    caller_of,
    find,
    forked_from,
    header_name,
    history_of,
    name_of_the_system_prompt,
    read_transcript,
)
from .side_requests import book_a_side_request, claim_side_requests

LIVE_SECONDS = 15 * 60


@dataclass(frozen=True)
class _SideRequests:
    in_a_row: int = 0


def identify(service: Service, request: Request) -> Turn | None:
    """Return the request as a turn of its conversation, or None if it is to be forwarded as it came."""
    try:
        draft = Draft.of(request)
    except MALFORMED:
        service.say("Forwarded a request as it came, unmetered: its messages are in a shape that lcs cannot read.")
        return None
    if not draft.prompt.messages:
        return None
    service.database.catch_up()
    turn = _turn_of(service, draft, read_transcript(service.store, draft.prompt))

    scope = Scope(service, turn.conversation_id, turn.occasion)
    if request.warning:
        scope.journal.warn_once(EventKind.NEAR_A_LIMIT, request.warning)
    if turn.agents_compaction or turn.reason in (Reason.SUMMARY, Reason.COMPACTION):
        _tell_of_the_agents_setting(service, turn)
    if turn.occasion is TURN:
        _take_waiting_pins(service, turn)
    return turn if turn.occasion.is_metered_only else _with_steady_clocks(scope, turn)


def _turn_of(service: Service, draft: Draft, transcript: Transcript) -> Turn:
    prompt = draft.prompt
    header = header_name(draft.request.headers)
    found = find(service, draft, transcript)
    if not found:
        return _start(service, draft, transcript, header, beside=_live_conversation(service))
    if _is_metered_only(service, prompt):  # what such an agent spends on summaries is in its totals
        return _go_on(service, draft, transcript, found)

    known = found.conversation
    memory = service.memories.of(known.id)
    in_a_row = (memory.get(_SideRequests) or _SideRequests()).in_a_row
    owner = Setup(known.visit.system, known.visit.tools)
    side_reason = identity.side_request_with_history(prompt, transcript, owner, in_a_row)
    has_own_history = not prompt.tools and not transcript.replies and owner.tools is not None
    if side_reason and (not has_own_history or side_reason is Reason.SUMMARY):
        memory.put(_SideRequests(in_a_row + 1))
        service.last_side_request = time.time()
        history = history_of(service.store, known.id, transcript)
        return _logged(service, Turn(draft, history, known, SIDE_REQUEST, side_reason))
    memory.put(_SideRequests())
    if side_reason:
        return _start(service, draft, transcript, header=None, beside=known)
    if (
        not owner.tools
        and known.visit.newest_mark == BEFORE_FIRST_REPLY
        and prompt.tools
        and found.reason is Reason.SAME_HEADER
    ):
        # What we know under this id was only a side request, which came first.
        service.store.set_visit(known.id, replace(known.visit, side=True, header=None))
        return _start(service, draft, transcript, header, beside=_live_conversation(service))
    return _go_on(service, draft, transcript, found)


def _start(
    service: Service, draft: Draft, transcript: Transcript, header: str | None, beside: Conversation | None
) -> Turn:
    """Start a conversation. `beside` is the one that the agent is busy with, if any."""
    store = service.store
    agent_has_tools = beside is not None and beside.visit.tools is not None
    aside = identity.side_request_without_history(draft.prompt, transcript, agent_has_tools=agent_has_tools)
    original = forked_from(service, draft.prompt, transcript) if header else None
    history = history_of(store, original.id, transcript) if original else History(transcript)
    reason = aside or (Reason.FORK if original else Reason.NEW)

    visit = replace(_visit(service, draft, history, reason, None if aside else header), side=bool(aside))
    if service.wrapped and beside and not header and not aside:
        main = Setup(beside.visit.system, beside.visit.tools)
        if identity.is_sub_agent(Setup.of(draft.prompt), main, main_awaits_tools=beside.last_turn.awaits_tools):
            visit = replace(visit, nested=True)
    started = Conversation(secrets.token_hex(4), _title(transcript), visit.active, visit)
    is_for_another = header is not None and beside is not None and beside.visit.header != header and beside.turns > 0
    parent = beside.id if aside and beside and not is_for_another else None
    if original:
        parent = original.id
    if visit.nested and (caller := caller_of(store, draft.request.headers) or beside):
        parent = caller.id

    store.add(started, trace_after(transcript, BEFORE_FIRST_REPLY).words, parent)
    if not aside:
        claim_side_requests(service, started)
    elif aside is not Reason.SUMMARY and not header_name(draft.request.headers):
        book_a_side_request(service, started, draft.prompt)
    if beside and not (aside or original or visit.nested):
        _tell_of_pins_left_behind(service, beside, started)
    if original:
        store.copy_to_a_fork(original.id, started.id, history.branch)
    _save_traces(store, started.id, history, [BEFORE_FIRST_REPLY, *transcript.marks])
    return _logged(service, Turn(draft, history, started, METERED if visit.metered_only else TURN, reason))


def _go_on(service: Service, draft: Draft, transcript: Transcript, found: Found) -> Turn:
    store = service.store
    known, reason = found
    history = history_of(store, known.id, transcript)
    header = header_name(draft.request.headers) or known.visit.header
    visit = _visit(service, draft, history, reason, header)
    if service.wrapped and not header and known.visit.nested and not _is_spoken_to(transcript):
        visit = replace(visit, nested=True)
    visit = replace(visit, side=known.visit.side and not transcript.replies)
    agents_compaction = None if visit.metered_only else _agents_compaction(store, known, history)
    store.set_visit(known.id, visit)
    if agents_compaction:
        store.edits.forget_handovers_before_any_reply(known.id)
    if known.agents_summary:
        store.set_agents_summary(known.id, None)

    marks = [BEFORE_FIRST_REPLY, *transcript.marks]
    last = known.visit.newest_mark
    if last is None or not transcript.has(last):
        _leave_the_old_branch(store, known.id, transcript)
    elif (is_unique(last) or reason is not Reason.CONTINUES_REPLY) and not agents_compaction:
        marks = marks[marks.index(last) :]  # other marks prove no owner, so all their checksums are renewed
    _save_traces(store, known.id, history, marks)

    occasion = METERED if visit.metered_only else TURN
    turn = Turn(draft, history, replace(known, visit=visit), occasion, reason, agents_compaction)
    return turn if reason == known.visit.reason else _logged(service, turn)


def _tell_of_pins_left_behind(service: Service, before: Conversation, started: Conversation) -> None:
    """Tell a user who has started afresh that the pins stay with the conversation before."""
    folder = service.wrapped.run_folder if service.wrapped else None
    left = set(service.store.pins.of(before.id)) - set(folder.waiting_pins if folder else ())
    if left and (service.wrapped or before.visit.profile == started.visit.profile):
        text = f"This is a new conversation, without the {counted(len(left), 'pin')} of the one before."
        Scope(service, started.id, TURN).journal.notice(
            EventKind.PIN, f"{text} To pin any again, see `lcs pin --conversation {before.id}`."
        )


def _tell_of_the_agents_setting(service: Service, turn: Turn) -> None:
    """Tell the user how to stop the agent's own compaction. `lcs run` does that itself."""
    if service.wrapped or service.settings.compact_at is None:
        return
    owner = service.store.latest(service.run) if turn.identified.visit.side else turn.identified
    if owner:
        advice = advice_on_own_compaction(owner)
        Scope(service, owner.id, TURN).journal.warn_once(EventKind.AGENTS_SETTING, advice)


def _logged(service: Service, turn: Turn) -> Turn:
    Scope(service, turn.conversation_id, turn.occasion).journal.log(
        EventKind.IDENTITY, f"Identified a request: {turn.reason}."
    )
    return turn


def _agents_compaction(store: Store, known: Conversation, history: History) -> str | None:
    """Return a line for the log if the agent has just replaced its history."""
    transcript = history.transcript
    last_length = known.last_turn.prompt_length
    if identity.has_the_summary(transcript, known.agents_summary):
        return "The agent compacted its history."
    is_as_long = len(transcript) > last_length and transcript.has(known.visit.newest_mark or BEFORE_FIRST_REPLY)
    if is_as_long or not identity.has_a_new_beginning(transcript, store.traces.of(known.id), last_length):
        return None
    if transcript.replies:
        return "The agent compacted its history."
    return "The agent compacted its history, or you changed your first message."


def _leave_the_old_branch(store: Store, conversation_id: str, transcript: Transcript) -> None:
    """Forget the replies that a rewind has left behind, so that a like reply on the new branch counts as new."""
    stored = store.traces.of(conversation_id)
    fork = transcript.newest_mark
    trace = trace_after(transcript, fork)
    if fork in stored and stored[fork] != trace:
        marks = list(stored)
        # Anchors tell branches apart by the user's words, but not by outputs.
        has_same_words = trace.words == stored[fork].words
        store.traces.abandon(conversation_id, marks[marks.index(fork) + 1 :], anchors_too=has_same_words)


def _save_traces(store: Store, conversation_id: str, history: History, marks: list[str]) -> None:
    transcript = history.transcript
    traces = {mark: trace_after(transcript, mark) for mark in marks}
    if len(traces) > 2:
        stored = store.traces.of(conversation_id)
        traces = {mark: trace for mark, trace in traces.items() if stored.get(mark) != trace}
    store.traces.save(conversation_id, traces)
    store.traces.save_tips(conversation_id, history.branch, [*traces, transcript.newest_mark])
    aliases: dict[str, Original] = {}
    for mark in traces.keys() - {BEFORE_FIRST_REPLY}:
        aliases |= identity.aliases_of(transcript.messages[transcript.index_of(mark)])
    store.traces.add_aliases(conversation_id, aliases)


def _visit(service: Service, draft: Draft, history: History, reason: Reason, header: str | None) -> Visit:
    setup = Setup.of(draft.prompt)
    return Visit(
        active=time.time(),
        run=service.run,
        agent=service.wrapped.command if service.wrapped else None,
        header=header,
        reason=reason,
        newest_mark=history.transcript.newest_mark,
        tip=history.branch.newest_tip,
        folder=service.wrapped.folder if service.wrapped else None,
        profile=history.transcript.profile.name,
        system=setup.system,
        tools=setup.tools,
        whole_system=name_of_the_system_prompt(draft.prompt),
        nested=any(name in draft.request.headers for name in SUB_AGENT_HEADERS),
        metered_only=_is_metered_only(service, draft.prompt),
    )


def _take_waiting_pins(service: Service, turn: Turn) -> None:
    """Take up what the user has pinned in a run before its conversation began."""
    folder = service.wrapped.run_folder if service.wrapped else None
    if folder and (current := folder.conversation(service.store)) and current.id == turn.conversation_id:
        for text in folder.take_waiting_pins():
            service.store.pins.add(turn.conversation_id, text)


def _with_steady_clocks(scope: Scope, turn: Turn) -> Turn:
    """Return the turn with each clock showing the time that the model first read."""
    present = [now.hour * 60 + now.minute for now in (datetime.now(), datetime.now(UTC))]
    clocks = Clocks(scope.service.store.steady.clocks(turn.conversation_id), present)
    system = clocks.steady(turn.draft.prompt, turn.transcript)
    scope.service.store.steady.add_clocks(turn.conversation_id, clocks.learned)
    if clocks.has_restored_a_time:
        scope.journal.log_once(EventKind.CLOCK, "Kept a clock in the prompt at the time that the model first read.")
    return replace(turn, draft=turn.draft.with_system(system), held_clock=clocks.held_clock)


def _is_metered_only(service: Service, prompt: Prompt) -> bool:
    return prompt.continues is not None or (service.wrapped is not None and service.wrapped.metered_only)


def _is_spoken_to(transcript: Transcript) -> bool:
    """Return whether a person has written after an answer, which shows that this is no sub-agent."""
    if not transcript.replies or transcript.messages[transcript.newest_reply].calls:
        return False
    return (transcript.latest_words() or 0) > transcript.newest_reply


def _live_conversation(service: Service) -> Conversation | None:
    current = service.store.latest(service.run)
    if current is None or service.wrapped or service.in_flight[current.id]:
        return current
    return current if time.time() - current.visit.active < LIVE_SECONDS else None


def _title(transcript: Transcript) -> str:
    said = (transcript.text_of("words", at) for at in transcript.after(BEFORE_FIRST_REPLY))
    return excerpt(next(filter(None, said), ""), 60)
