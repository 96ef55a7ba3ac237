"""Makes a better attempt after a setback."""

from dataclasses import replace

from ...dialects.reader import Reader
from ...watchdog.reply.problems import Problem
from ...watchdog.reply.remedies import Remedy, Rescue
from ..prompt.prepare import prepare
from ..scope import Scope
from ..turn import Attempt, Setback
from .rescue import tell_of_the_rescue


async def try_again(scope: Scope, attempt: Attempt, setback: Setback, reader: Reader) -> Attempt | Rescue | None:
    """Return the turn prepared again, or the rescue that gives up, or None if the response is to stand."""
    rescue = setback.rescue
    if rescue and rescue.remedy is Remedy.GIVE_UP:
        return rescue
    better = await prepare(scope, attempt.turn, (*attempt.setbacks, setback))
    if rescue is None:
        has_hung_up = not (reader.finished or reader.reply.error)
        return (
            better if better and (has_hung_up or setback.is_an_outage or better.outgoing != attempt.outgoing) else None
        )

    has_more_room = better is not None and (better.history.view() != attempt.history.view() or bool(reader.reply.error))
    if rescue.problem is Problem.PROMPT_CUT and not has_more_room:
        return None
    if better is None or (rescue.problem is Problem.OUT_OF_ROOM and not has_more_room):
        return replace(rescue, remedy=Remedy.GIVE_UP)
    if reader.usage.prompt is not None:
        scope.add_to_the_totals("wasted", reader, better.window, ran_away=rescue.problem.is_a_runaway)
    tell_of_the_rescue(scope, attempt, rescue, reader)
    return better
