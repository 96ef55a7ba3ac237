"""Notices that the model makes the same calls again and again, and gets the same results."""

import json
import re
from collections import Counter
from typing import NamedTuple

from .. import prompts
from ..messages import Call, Message, once_per_message
from ..transcript.calls import action_of, command_of, label
from ..transcript.transcript import Transcript
from .history import History
from .steps import Step, steps_of

REPEATS = 3
LONGEST_CYCLE = 8
MOST_REPLIES = 400
"""How far back a loop is looked for."""

_DURATION = re.compile(r"(?i)(?:\b(?:in|took|time|duration)[: ]+|\()\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b")
_WAITING_COMMAND = re.compile(r"(?im)(?:^|[;&|(]|\bdo\b)\s*(?:sleep|wait|start-sleep)\b")
_WAITING_TOOL = re.compile(r"(?i)sleep|wait|poll")
_IN_THE_BACKGROUND = re.compile(r"(?m)(?<![&|>])&\s*(?:$|\)|echo\b|disown\b)|\bnohup\b")


class Loop(NamedTuple):
    steps: list[Step]
    """All steps from the first of the repeated calls to the latest."""
    times: int
    calls: list[str]
    """The labels of what is repeated: one call, or the calls of a cycle."""


def find_loop(history: History) -> Loop | None:
    """Return the loop that one of the newest results belongs to."""
    transcript = history.transcript
    if not _repeats_a_call(transcript):
        return None
    steps = _steps_since_the_user_spoke(history)
    for end in range(len(steps), 0, -1):
        if steps[end - 1].at < transcript.newest_reply:
            break
        if loop := _loop_at_the_end(steps[:end], history):
            return loop
    return None


def with_an_alarm(history: History, loop: Loop) -> History:
    """Tell the model of the loop, in the newest result of it, unless it reads an alarm about that loop already."""
    at = loop.steps[-1].at
    in_view = [step.at for step in loop.steps if step.at >= history.start]
    is_told = any(history.alarm_in(one) and history.alarm_in(one) in history.shown(one).text for one in in_view)
    if is_told or at not in in_view or history.alarm_in(at):
        return history
    template = prompts.REPEATED_CALL if len(loop.calls) == 1 else prompts.REPEATED_CYCLE
    alarm = template.format(times=loop.times, calls="; ".join(loop.calls))
    return history.with_edit("alarm", at, history.messages[at].with_text(alarm))


def _repeats_a_call(transcript: Transcript) -> bool:
    """Return whether a newest call was made several times. The quick test spares most requests the full search."""
    recent = [_signatures(transcript.messages[at]) for at in transcript.replies[-REPEATS * LONGEST_CYCLE :]]
    counts = Counter(signature for signatures in recent for signature in signatures)
    return bool(recent) and any(counts[signature] >= REPEATS for signature in recent[-1])


@once_per_message
def _signatures(reply: Message) -> list[str]:
    if not reply.calls and (action := action_of(reply)):
        return [_signature(action)]
    return [_signature(call) for call in reply.calls]


def _signature(call: Call) -> str:
    """Return the call's name and arguments, less a command's description, which the model may word anew each time."""
    arguments = call.parsed()
    if "command" in arguments:
        arguments.pop("description", None)
    return call.name + json.dumps(arguments, sort_keys=True)


def _outcome(step: Step) -> tuple[object, ...]:
    """Return what to compare of a result. Durations are left out, as they differ from one test run to the next."""
    return _DURATION.sub("", step.output), step.exit_code, step.result and step.result.media


def _steps_since_the_user_spoke(history: History) -> list[Step]:
    transcript = history.transcript
    oldest = max(transcript.replies[-MOST_REPLIES:][0], history.origin)
    spoke = (at for at in range(len(transcript) - 1, oldest, -1) if transcript.text_of("words", at))
    steps = steps_of(history, next(spoke, oldest), len(transcript))
    return [step for step in steps if step.result]


def _loop_at_the_end(steps: list[Step], history: History) -> Loop | None:
    """Return the loop that ends with the last step: rounds with the same result, and no change between them."""
    last = steps[-1]
    signatures = [_signature(step.call) for step in steps]
    running = _still_running(steps, history.transcript)
    if _is_waiting(last, running) or _changes_a_file(last) or _brings_a_new_image(last, history):
        return None

    rounds = [len(steps) - 1]
    for index in reversed(range(len(steps) - 1)):
        step = steps[index]
        if rounds[-1] - index > LONGEST_CYCLE or _is_waiting(step, running) or _changes_a_file(step):
            break
        if signatures[index] == signatures[-1]:
            if _outcome(step) != _outcome(last):
                break
            rounds.append(index)
        elif not (_recurs(index, steps, signatures) or _both_only_look(step, last)):
            break
    if len(rounds) < REPEATS:
        return None

    latest_round = range(rounds[1] + 1, len(steps))
    cycle = [index for index in latest_round if _recurs(index, steps, signatures)]
    has_lost_the_result = not _is_in_view(steps[rounds[1]], history)
    if has_lost_the_result and len(cycle) < len(latest_round):
        return None  # the model is getting on, and had to fetch again what we hid
    calls = dict.fromkeys(label(steps[index].call, last.profile, 80) for index in cycle)
    return Loop(steps[rounds[-1] :], len(rounds), list(calls))


def _recurs(index: int, steps: list[Step], signatures: list[str]) -> bool:
    """Return whether the same call gave the same result in the round before or after."""
    near = range(max(index - LONGEST_CYCLE, 0), min(index + LONGEST_CYCLE + 1, len(steps)))
    same_calls = [other for other in near if other != index and signatures[other] == signatures[index]]
    return bool(same_calls) and all(_outcome(steps[other]) == _outcome(steps[index]) for other in same_calls)


def _both_only_look(step: Step, repeated: Step) -> bool:
    """Return whether both steps only look. A repeated action, such as a click on "next", may be getting on."""
    return not (step.is_an_action or repeated.is_an_action or step.changed_paths)


def _changes_a_file(step: Step) -> bool:
    """Return whether the step edits a file. Writing a whole file does not count, as a repeat changes nothing."""
    return bool(step.changed_paths) and step.role == "edit" and "content" not in step.call.parsed()


def _brings_a_new_image(step: Step, history: History) -> bool:
    """Return whether a new image follows the result. Some agents send a result's image in the next turn."""
    if not any(message.media for message in history.messages[step.at + 1 :]):
        return False
    images = [message.media for message in history.messages if message.media]
    return images[-REPEATS:] != [images[-1]] * REPEATS


def _is_in_view(step: Step, history: History) -> bool:
    return step.at >= history.start and not history.is_edited(step.at, "drop")


def _still_running(steps: list[Step], transcript: Transcript) -> list[Step]:
    """Return the steps that left a command in the background, which has not been seen to end."""
    running: dict[str, Step] = {}
    for step in steps:
        if step.running_id:
            if not transcript.reports_the_end_of(step.running_id, step.at):
                running.setdefault(step.running_id, step)
        elif step.role == "wait":
            for name in step.call.parsed().values():
                running.pop(str(name), None)
        elif _IN_THE_BACKGROUND.search(command_of(step.call, step.profile) or ""):
            running[step.call.arguments] = step
    return list(running.values())


def _is_waiting(step: Step, running: list[Step]) -> bool:
    if step.verdict == "running" or (step.role == "wait" and step.verdict == "unknown"):
        return True
    if (command := command_of(step.call, step.profile)) is not None:
        return bool(running) or _WAITING_COMMAND.search(command) is not None
    if step.role == "read":  # perhaps of the file that the command writes to
        return any(file.path in start.call.arguments + start.output for start in running for file in step.files)
    return step.role == "other" and (bool(running) or _WAITING_TOOL.search(step.call.name) is not None)
