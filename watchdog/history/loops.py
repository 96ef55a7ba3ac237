"""Notices that the model makes the same calls again and again, and gets the same results."""

from collections import Counter
from typing import NamedTuple

from ..messages import Message, once_per_message
from ..transcript.calls import action_of, label
from ..transcript.transcript import Transcript
from .history import History
from .sameness import only_counters_differ, outcome_of, signature_of
from .steps import Step, steps_of
from .waiting import is_waiting, may_be_a_poll, still_running

REPEATS = 3
LONGEST_CYCLE = 8
MOST_REPLIES = 400
"""How far back a loop is looked for."""


class Loop(NamedTuple):
    steps: list[Step]
    """All steps from the first of the repeated calls to the latest."""
    times: int
    calls: list[str]
    """The labels of what is repeated: one call, or the calls of a cycle."""
    repeats: list[Step]
    """The steps between the first round and the latest that bring nothing new."""
    may_be_a_poll: bool


def find_loop(history: History) -> Loop | None:
    """Return the loop that one of the newest results belongs to."""
    transcript = history.transcript
    if not _repeats_a_call(transcript):
        return None
    steps = _steps_since_the_user_spoke(history)
    for end in range(len(steps), 0, -1):
        if steps[end - 1].at < transcript.newest_reply:
            break
        search = _Search(steps[:end], history)
        if loop := search.exact_cycle() or search.repeated_call():
            return loop
    return None


def _repeats_a_call(transcript: Transcript) -> bool:
    """Return whether a newest call was made several times. The quick test spares most requests the full search."""
    recent = [_signatures(transcript.messages[at]) for at in transcript.replies[-REPEATS * LONGEST_CYCLE :]]
    counts = Counter(signature for signatures in recent for signature in signatures)
    return bool(recent) and any(counts[signature] >= REPEATS for signature in recent[-1])


@once_per_message
def _signatures(reply: Message) -> list[str]:
    if not reply.calls and (action := action_of(reply)):
        return [signature_of(action)]
    return [signature_of(call) for call in reply.calls]


def _steps_since_the_user_spoke(history: History) -> list[Step]:
    transcript = history.transcript
    oldest = max(transcript.replies[-MOST_REPLIES:][0], history.origin)
    spoke = (at for at in range(len(transcript) - 1, oldest, -1) if transcript.text_of("words", at))
    steps = steps_of(history, next(spoke, oldest), len(transcript))
    return [step for step in steps if step.result]


class _Search:
    """The search for a loop that ends with the last of some steps."""

    def __init__(self, steps: list[Step], history: History) -> None:
        self._steps = steps
        self._history = history
        self._signatures = [signature_of(step.call) for step in steps]
        self._outcomes = [outcome_of(step, history.transcript) for step in steps]
        self._running = still_running(steps, history.transcript)
        self._last = len(steps) - 1

    def repeated_call(self) -> Loop | None:
        """Find rounds of the last call with the same result, and no change between them."""
        steps = self._steps
        if self._is_waiting(self._last) or _changes_a_file(steps[-1]):
            return None
        rounds = [self._last]
        for index in reversed(range(self._last)):
            if rounds[-1] - index > LONGEST_CYCLE or self._is_waiting(index) or _changes_a_file(steps[index]):
                break
            if self._signatures[index] == self._signatures[-1]:
                if not self._are_alike(index, self._last):
                    break
                rounds.append(index)
            elif not (self._recurs(index) or self._only_looks(index)):
                break
        if len(rounds) < REPEATS or not self._only_counters_differ(rounds):
            return None

        latest_round = range(rounds[1] + 1, len(steps))
        cycle = [index for index in latest_round if self._recurs(index)]
        earlier = steps[rounds[1]]
        has_lost_the_result = earlier.at < self._history.start or self._history.is_edited(earlier.at, "drop")
        if has_lost_the_result and len(cycle) < len(latest_round):
            return None  # the model is getting on, and had to fetch again what we hid
        repeats = [index for index in range(rounds[-1] + 1, rounds[1] + 1) if self._recurs(index)]
        return self._loop(rounds[-1], len(rounds), cycle, repeats)

    def exact_cycle(self) -> Loop | None:
        """Find whole rounds in which a file is changed in two ways. If they can be repeated, each undoes the other."""
        for length in range(2, min(LONGEST_CYCLE, len(self._steps) // REPEATS) + 1):
            cycle = list(range(len(self._steps) - length, len(self._steps)))
            changes = {(path, self._signatures[index]) for index in cycle for path in self._steps[index].changed_paths}
            if len(changes) == len({path for path, _ in changes}) or any(map(self._is_waiting, cycle)):
                continue
            first = cycle[0]
            while first > 0 and self._are_alike(first - 1, first - 1 + length):
                first -= 1
            times = (len(self._steps) - first) // length
            if times >= REPEATS:
                return self._loop(first, times, cycle, list(range(first + length, first + (times - 1) * length)))
        return None

    def _loop(self, first: int, times: int, cycle: list[int], repeats: list[int]) -> Loop:
        steps = self._steps
        calls = dict.fromkeys(label(steps[index].call, steps[index].profile, 80) for index in cycle)
        is_polling = any(may_be_a_poll(steps[index]) for index in cycle)
        return Loop(steps[first:], times, list(calls), [steps[index] for index in repeats], is_polling)

    def _are_alike(self, one: int, other: int) -> bool:
        return self._signatures[one] == self._signatures[other] and self._outcomes[one].is_like(self._outcomes[other])

    def _only_counters_differ(self, rounds: list[int]) -> bool:
        return only_counters_differ([self._outcomes[index] for index in rounds[:REPEATS]])

    def _recurs(self, index: int) -> bool:
        """Return whether the same call gave the same result in the round before or after."""
        near = range(max(index - LONGEST_CYCLE, 0), min(index + LONGEST_CYCLE + 1, len(self._steps)))
        same_calls = [other for other in near if other != index and self._signatures[other] == self._signatures[index]]
        return bool(same_calls) and all(self._are_alike(other, index) for other in same_calls)

    def _only_looks(self, index: int) -> bool:
        """Return whether this step and the last only look. A click on "next", or a new image, may be getting on."""
        step = self._steps[index]
        return not (
            step.is_an_action or self._steps[-1].is_an_action or step.changed_paths or self._outcomes[index].images
        )

    def _is_waiting(self, index: int) -> bool:
        return is_waiting(self._steps[index], self._running)


def _changes_a_file(step: Step) -> bool:
    """Return whether the step edits a file. Writing a whole file does not count, as a repeat changes nothing."""
    return bool(step.changed_paths) and step.role == "edit" and "content" not in step.call.parsed()
