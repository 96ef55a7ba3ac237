"""Finds what the work still needs: the model's plan, its checks, its fetched tools, and what it left running."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .. import prompts
from ..history.cuts import both_ends
from ..history.history import History
from ..history.steps import Step, steps_of
from ..messages import memoised
from ..transcript.calls import label
from ..transcript.tasks import start_of_the_task_in_hand
from .budget import Form, Keep, Rank, essential, ranked

GIST = 600
LONGEST_PLAN = 3000
MOST_RUNNING_COMMANDS = 20
MOST_CHECKS = 5
LONGEST_CHECK = 200
_NOT_THE_TASK = ("status", "id", "priority", "activeForm")
_OPERATION = ("command", "action", "operation")


def unfinished(history: History) -> Iterator[Keep]:
    """Yield the hidden plan if it has open entries, fetched tools, and the commands and sub-agents that still run."""
    steps = memoised(history.memo, (unfinished, history.origin), lambda: _steps_of_plans_and_commands(history))
    hidden = [step for step in steps if step.at < history.start]
    in_view = [step for step in steps if step.at >= history.start]
    plan = plan_of(hidden)
    if any(map(is_open, plan)) and not any(map(_writes_the_whole_plan, in_view)):
        written_at = max(step.at for step in steps if step.role in ("plan", "task"))
        is_older = (history.transcript.latest_words() or 0) > written_at
        yield _keep_of_the_plan(prompts.OLDER_PLAN if is_older else prompts.PLAN, plan)
    yield from _fetched_tools(hidden, start_of_the_task_in_hand(history.transcript))
    # A later poll may have shown a hidden command to end. One that began later is in view.
    if running := still_running([*hidden, *(step for step in in_view if not step.running_id)], history):
        earlier = [prompts.EARLIER_CALLS] if len(running) > MOST_RUNNING_COMMANDS else []
        yield essential("running command", prompts.RUNNING, "\n".join([*earlier, *running[-MOST_RUNNING_COMMANDS:]]))


def checks(history: History) -> Iterator[Keep]:
    """Yield the hidden commands that tested or built the project, so that the model knows how that is done."""
    every = memoised(history.memo, (checks, history.origin), lambda: _steps_that_check(history))
    counts = Counter([command for at, command in reversed(every) if at < history.start])
    if commands := [f"- {command}" for command, _ in counts.most_common(MOST_CHECKS)]:
        forms = [
            Form(Rank.GIST, f"{prompts.CHECKS}\n{commands[0]}"),
            Form(Rank.ACTIONS, "\n".join([prompts.CHECKS, *commands])),
        ]
        yield Keep("list of checks", tuple(forms), is_optional=True)


def _steps_that_check(history: History) -> list[tuple[int, str]]:
    steps = steps_of(history, history.origin, len(history.messages))
    return [(step.at, label(step.call, step.profile, LONGEST_CHECK)) for step in steps if step.is_a_check]


def _steps_of_plans_and_commands(history: History) -> list[Step]:
    steps = steps_of(history, history.origin, len(history.messages))
    return [step for step in steps if step.role in ("plan", "task", "wait", "tool search") or step.running_id]


def _fetched_tools(steps: list[Step], since: int) -> Iterator[Keep]:
    """Yield each different result of a search for tools from the index `since` on. The model cannot call them blind."""
    searches = [step for step in steps if step.role == "tool search" and step.at >= since and step.verdict != "failed"]
    for text, step in {step.result.text: step for step in searches if step.result and step.result.text}.items():
        call = label(step.call, step.profile)
        named = Form(Rank.GIST, prompts.TOOLS_LEFT_OUT.format(call=call))
        yield Keep("fetched tool", (named, Form(Rank.GIST, f"{prompts.LOADED_TOOLS.format(call=call)}\n{text}")))


def _keep_of_the_plan(heading: str, plan: list[str]) -> Keep:
    whole = "\n".join(plan)
    still_open = whole if len(whole) <= GIST else "\n".join(filter(is_open, plan))
    forms = [Form(Rank.GIST, both_ends(still_open, GIST)), Form(Rank.RECENT, both_ends(still_open, LONGEST_PLAN))]
    return ranked("plan", heading, [*forms, Form(Rank.BULK, whole)])


def plan_of(steps: list[Step]) -> list[str]:
    """Return a line for each entry of the plan, whether the model wrote it whole or one task at a time."""
    whole: list[str] = []
    tasks: dict[str, dict[str, Any]] = {}
    for step in steps:
        if _writes_the_whole_plan(step):
            whole = _lines_of([value for key, value in step.call.parsed().items() if key not in _OPERATION])
        elif step.role == "task" and step.verdict != "failed":
            _add_or_update_task(step, tasks)
    kept = {number: task for number, task in tasks.items() if task["status"] != "deleted"}
    return whole + [f"- [{task['status']}] {number}: {_subject_of(task)}" for number, task in kept.items()]


def _writes_the_whole_plan(step: Step) -> bool:
    """Return whether the step replaces the plan. An empty list does; a bare operation such as "view" does not."""
    arguments = step.call.parsed() if step.role == "plan" and step.verdict != "failed" else {}
    return any(isinstance(value, list | str) for key, value in arguments.items() if key not in _OPERATION)


def is_open(line: str) -> bool:
    return not line.startswith(("- [completed]", "- [done]", "- [cancelled]", "[x]", "- [x]"))


def _lines_of(value: Any) -> list[str]:
    if isinstance(value, list):
        return [line for item in value for line in _lines_of(item)]
    if not isinstance(value, dict):
        return str(value).splitlines() if value else []
    if "status" not in value:
        return _lines_of(list(value.values()))
    return [f"- [{value['status']}] {_subject_of(value)}"]


def _subject_of(task: dict[str, Any]) -> str:
    return "; ".join(str(text) for key, text in task.items() if key not in _NOT_THE_TASK and isinstance(text, str))


def _add_or_update_task(step: Step, tasks: dict[str, dict[str, Any]]) -> None:
    """Add the task that this step creates to `tasks`, or update the one that it names."""
    fields = step.call.parsed()
    named = [str(fields.pop(key)) for key in ("taskId", "task_id", "id") if key in fields]
    given = re.findall(r"#(\w+)", step.output)
    number = [*named, *given, str(len(tasks) + 1)][0]
    tasks[number] = tasks.get(number, {"status": "pending"}) | fields


def still_running(steps: list[Step], history: History) -> list[str]:
    """Return a line for each command or sub-agent that no later result or notice has shown to end."""
    running: dict[str, Step] = {}
    for step in steps:
        for name in step.ended_ids:
            running.pop(name, None)
        if step.running_id:
            running.setdefault(step.running_id, step)
        elif step.role == "wait" and (step.exit_code is not None or step.verdict in ("done", "failed")):
            for value in step.call.parsed().values():
                running.pop(str(value), None)
            if "all" in step.call.parsed().values():
                running.clear()
    return [
        f"- {label(step.call, step.profile)}: {step.handle}"
        for name, step in running.items()
        if not history.transcript.reports_the_end_of(name, step.at)
    ]
