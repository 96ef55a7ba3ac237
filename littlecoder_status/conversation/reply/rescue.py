"""Carries a rescue through: what the agent gets, what the user is told, and what the model reads afterwards."""

from ...dialects.reader import Reader
from ...store.events import EventKind
from ...text import about, tokens
from ...upstream import Refusal
from ...watchdog.bytes_per_token import TYPICAL_BYTES_PER_TOKEN
from ...watchdog.messages import byte_length
from ...watchdog.model import Reply
from ...watchdog.reply.copies import models_copies, with_a_note
from ...watchdog.reply.problems import Prefix, Problem
from ...watchdog.reply.remedies import Remedy, Rescue
from ...watchdog.reply.watch import BEGUN_ACTION
from ..agent import Agent
from ..scope import Scope
from ..turn import Attempt

WHAT_HAPPENED = {
    Problem.REASONING_REPEATS: "the model's reasoning repeated itself",
    Problem.TEXT_REPEATS: "the model's text repeated itself",
    Problem.CALL_REPEATS: "the model repeated itself in a call",
    Problem.EMPTY: "the reply was empty",
    Problem.ONLY_REASONING: "the model stopped after its reasoning",
    Problem.CALL_IN_TEXT: "the model wrote a call as text",
    Problem.BROKE_OFF: "the reply broke off at a colon",
    Problem.OUT_OF_ROOM: "the reply ran into the end of the window",
    Problem.LOST_STREAM: "the server broke off in mid-reply",
    Problem.PROMPT_CUT: "the server read only part of the prompt",
}
_NEEDS_ROOM = (Problem.OUT_OF_ROOM, Problem.PROMPT_CUT)


class CannotBeFinished(Refusal):
    """The reply is of no use, and a program would take a note of ours for a part of it."""

    status = 502
    in_short = "the reply could not be finished"


def describe_on_the_line(rescue: Rescue) -> str:
    return f"{WHAT_HAPPENED[rescue.problem]}; {'continuing' if rescue.remedy is Remedy.CONTINUE else 'asking again'}"


def tell_of_the_rescue(scope: Scope, attempt: Attempt, rescue: Rescue, reader: Reader) -> None:
    if rescue.remedy is Remedy.ASK_AGAIN:
        done = "asked for it again"
    else:
        done = "had the model go on from before that" if rescue.problem.is_a_runaway else "had the model go on"
    room = "made room, and " if rescue.problem in _NEEDS_ROOM else ""
    cause = "The server refused to continue the reply" if reader.reply.error else WHAT_HAPPENED[rescue.problem]
    _tell(scope, attempt, EventKind.RESCUE, f"{_sentence(cause)} lcs {room}{done}.", rescue, reader)


def go_back(agent: Agent, better: Attempt) -> None:
    """Make the agent ready for the better attempt's reply. Raise CannotBeFinished if it has had too much."""
    rescue = better.rescue
    prefix = better.outgoing.prefix
    what = WHAT_HAPPENED[rescue.problem] if rescue else "the server failed in mid-reply"
    _check_that_it_can_go_back(agent, better, prefix, what)
    how = "goes on from before that" if prefix.text else "starts again"
    agent.go_back_to(prefix, f"[lcs: {what}, so the reply {how}.]" if rescue or agent.copy.text else "")


def give_up(scope: Scope, attempt: Attempt, agent: Agent, rescue: Rescue, reader: Reader) -> str:
    """Cut the reader's reply down to what is sound, and return the note that is to end it."""
    what = WHAT_HAPPENED[rescue.problem]
    if rescue.problem is Problem.OUT_OF_ROOM:
        cause = f"{what}, and no more room can be made"
        advice = "Give the server a larger window."
    elif rescue.problem is Problem.LOST_STREAM:
        cause = f"{what}, again and again"
        advice = "Look at the server's log."
    else:
        cause = f"{what}, and no remedy helped"
        advice = "Give the model a hint, or a smaller step."
    _tell(scope, attempt, EventKind.GAVE_UP, f"{_sentence(cause)} lcs ended the reply. {advice}", rescue, reader)

    sound = rescue.sound
    if not attempt.draft.prompt.tools and rescue.problem.is_a_runaway and (action := BEGUN_ACTION.search(sound.text)):
        sound = sound._replace(text=sound.text[: action.start()])
    try:
        if attempt.draft.prompt.wants_json or scope.occasion.is_side or attempt.conversation.visit.side:
            raise CannotBeFinished(f"lcs ended the reply: {cause}. {advice}")
        _check_that_it_can_go_back(agent, attempt, sound, what)
    except CannotBeFinished:
        if reader.usage.prompt is not None:
            scope.add_to_the_totals("wasted", reader, attempt.window, ran_away=rescue.problem.is_a_runaway)
        raise
    agent.go_back_to(sound, "[…]")
    reader.reply = Reply(sound.text, sound.reasoning if sound.text.strip() else "")
    reader.finished = True
    return f"[lcs ended this reply: {cause}. {advice}]"


def keep_the_models_copy(scope: Scope, agent: Agent, reply: Reply, note: str = "") -> None:
    """Store the reply as the model is to read it, if the agent is going to send back something else."""
    with scope.service.surviving():
        agents = agent.copy.once_caught_up(with_a_note(reply, note))
        scope.store.replies.add(scope.conversation_id, models_copies(agents, reply.as_message()))


def _check_that_it_can_go_back(agent: Agent, attempt: Attempt, prefix: Prefix, what: str) -> None:
    """Raise CannotBeFinished if the agent has had a part of a call or a command, which it might run."""
    has_an_action = not attempt.draft.prompt.tools and BEGUN_ACTION.search(agent.copy.text)
    is_json = attempt.draft.prompt.wants_json
    if agent.copy.has_a_call or (agent.copy.has_more_than(prefix) and (has_an_action or is_json)):
        raise CannotBeFinished(f"{_sentence(what)} The part that was sent cannot be taken back, so ask again.")


def _tell(scope: Scope, attempt: Attempt, kind: EventKind, text: str, rescue: Rescue, reader: Reader) -> None:
    """Tell the user, with what was written in vain. How long a runaway would have gone on is not known."""
    reply = reader.reply
    whole = byte_length(reply.reasoning + reply.text) + sum(byte_length(call.arguments) for call in reply.calls)
    written = whole - byte_length(reader.prefix.reasoning + reader.prefix.text)
    discarded = max(min(whole - byte_length(rescue.prefix.reasoning + rescue.prefix.text), written), 0)
    share = discarded / written if written else float(rescue.remedy is not Remedy.CONTINUE)
    lost = round((reader.usage.output or written / TYPICAL_BYTES_PER_TOKEN) * share)
    lost_seconds = max(reader.seconds - (reader.usage.prompt_ms or 0) / 1000, 0) * share
    cost = f" About {tokens(lost)} tokens ({about(lost_seconds)}) were written in vain." if lost else ""
    scope.journal.notice(kind, text + cost, lost, lost_seconds)
    if rescue.problem.is_a_runaway:
        sampling = attempt.draft.dialect.sampling_in(attempt.draft.body)
        sent = f"sends {sampling}" if sampling else "sends no sampling options, so the server's own apply"
        scope.journal.log_once(EventKind.SAMPLING, f"The agent {sent}.")


def _sentence(phrase: str) -> str:
    return f"{phrase[0].upper()}{phrase[1:]}."
