"""Drops the reasoning, the outputs and the large arguments of old steps. Every reply stays."""

import json
from dataclasses import replace

from .. import prompts
from ..history.cuts import with_short_arguments
from ..history.history import History
from ..history.steps import Step, step_at, steps_of
from ..history.thoughts import last_thought
from ..messages import Message
from ..transcript.calls import label
from ..transcript.outputs import own_text
from ..transcript.parts import split_off_reminders
from ..transcript.tasks import start_of_the_task_in_hand

LARGE_ARGUMENT = 400
LONGEST_LABEL = 120
FEW_BYTES = 8


def without_old_reasoning(history: History) -> History:
    """Shorten the reasoning of all but the newest reply, where the model may be in the middle of a thought."""
    edited = {}
    for at in history.transcript.replies[:-1]:
        if at >= history.start and not history.is_edited(at, "reasoning"):
            shown = history.shown(at)
            if (shorter := shown.with_reasoning(last_thought(shown))).size < shown.size - FEW_BYTES:
                edited[at] = shorter
    return history.with_edits("reasoning", edited) if edited else history


def with_old_steps_dropped(history: History, spared: int) -> History:
    """Drop from old steps. The newest `spared` bytes stay as they are, as does all that the model has not read."""
    transcript = history.transcript
    old = range(history.start, min(history.start_of_the_newest(spared), transcript.newest_reply))
    steps = list(steps_of(history, history.start, len(transcript)))
    kept = _results_on_the_file_in_hand(steps, old, spared) | _results_of_plans_and_dialogue(steps)
    in_hand = start_of_the_task_in_hand(transcript)
    kept |= {step.at for step in steps if step.role == "tool search" and step.at >= in_hand}

    hint = history.missing_recall_hint
    smaller: dict[int, Message] = {}
    for at in old:
        if at in kept or history.messages[at].role == "assistant" or history.is_edited(at, "drop"):
            continue
        step = step_at(history, at)
        shown = history.shown(at)
        text = _stub_or_output(history, at, step)
        is_a_stub = text.startswith(prompts.DROPPED.partition("{")[0])
        if is_a_stub and hint:
            text += f"\n[{hint}]"
            hint = ""
        if step and step.call.id and (hidden := _large_arguments(step)):
            call = label(step.call, step.profile, LONGEST_LABEL)
            named = "" if is_a_stub or call == step.call.name else prompts.THE_CALL_WAS.format(call=call)
            text += "\n" + prompts.DROPPED_ARGUMENTS.format(what=hidden, named=named)
            reply = at - transcript.place(at).offset
            smaller[reply] = _without_the_bulk_of(
                step, history.messages[reply], smaller.get(reply, history.shown(reply))
            )
        smaller[at] = replace(shown, text=text, media=() if transcript.kind(at) == "output" else shown.media)
    changed = {at: message for at, message in smaller.items() if message != history.shown(at)}
    return history.with_edits("drop", changed) if changed else history


def _results_on_the_file_in_hand(steps: list[Step], old: range, room: int) -> set[int]:
    """Return the indexes of the latest old results on the file that was changed last, within `room` bytes."""
    changed = [file.path for step in steps for file in step.files if file.is_a_change and not file.is_a_removal]
    kept = set()
    for step in reversed(steps):
        if step.result and step.at in old and any(file.path in changed[-1:] for file in step.files):
            size = step.result.size + len(step.call.arguments)
            if size <= room:
                kept.add(step.at)
                room -= size
    return kept


def _results_of_plans_and_dialogue(steps: list[Step]) -> set[int]:
    """Return the indexes of the results whose calls hold the current plan, or something said to the user."""
    plans = [step.at for step in steps if step.role == "plan"]
    return {*plans[-1:], *(step.at for step in steps if step.role in ("task", "proposal", "answer", "question"))}


def _stub_or_output(history: History, at: int, step: Step | None) -> str:
    """Return a stub for the output, or the output if that is hardly longer. The agent's reminders after it stay."""
    message = history.whole(at)
    if history.transcript.kind(at) != "output":
        return history.shown(at).text
    output, reminders = split_off_reminders(message.text, history.transcript.profile)
    what = "an attachment" if message.media else _extent(own_text(output, history.transcript.profile))
    if step and step.only_read and not message.media:
        what = f"{label(step.call, step.profile, LONGEST_LABEL)} ({what})"
    elif step:
        what = f"{what} from {label(step.call, step.profile, LONGEST_LABEL)}: {step.ending()}".removesuffix(": ")
    stub = prompts.DROPPED.format(what=what)
    if not message.media and len(stub) * 2 >= len(output):
        return message.text
    return f"{stub}\n{reminders.strip()}" if reminders else stub


def _extent(text: str) -> str:
    count = text.strip().count("\n") + 1
    return f"{count} lines" if count > 1 else f"{len(text)} characters"


def _large_arguments(step: Step) -> str:
    """Name the arguments that a drop shortens, with their sizes. The text is empty if there are none."""
    left = with_short_arguments(step.call, LARGE_ARGUMENT).parsed()
    large = {key: value for key, value in step.call.parsed().items() if left.get(key) != value}
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in large.items()}
    return ", ".join(f"{key[:40]} ({_extent(text)})" for key, text in list(texts.items())[:4])


def _without_the_bulk_of(step: Step, original: Message, reply: Message) -> Message:
    """Return the reply with the step's arguments shortened. The original tells which call it is, as an id may not."""
    calls = [
        with_short_arguments(call, LARGE_ARGUMENT) if made == step.call else call
        for made, call in zip(original.calls, reply.calls, strict=True)
    ]
    return replace(reply, calls=tuple(calls))
