"""Ends a turn in the model's place, when nothing else has broken its loop."""

from dataclasses import replace

from ...store.events import EventKind
from ...watchdog.history.loops import Loop
from ...watchdog.model import Reply
from ...watchdog.transcript.transcript import reply_name
from ..agent import Agent
from ..prompt.loop_alarm import described, log_the_end_of_the_loop
from ..scope import Scope
from ..turn import Attempt
from .rescue import keep_the_models_copy


async def end_the_turn(scope: Scope, attempt: Attempt, agent: Agent, loop: Loop) -> None:
    advice = "Give the model a hint, or another way to do it."
    log_the_end_of_the_loop(scope, EventKind.GAVE_UP, f"The model got {described(loop)}. lcs ended the turn. {advice}")
    scope.store.set_repeats(scope.conversation_id, 0)
    nothing = attempt.draft.dialect.reader()
    last_turn = replace(
        attempt.conversation.last_turn,
        relayed=reply_name(Reply().as_message()),
        awaits_tools=False,
        ended_by_lcs="the model was stuck in a loop of calls",
    )
    scope.add_to_the_totals("turn", nothing, attempt.window, last_turn)

    # The calls are not named, since some agents would run a command that they find in the text.
    note = f"[lcs ended this turn: the model got the same result {loop.times} times from the same calls. {advice}]"
    keep_the_models_copy(scope, agent, Reply(), note)
    await agent.end_with(Reply(note), nothing)
