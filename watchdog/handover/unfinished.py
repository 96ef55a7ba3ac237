"""Finds what is still to do: the model's plan, and the commands that have not been seen to end."""

import re
from typing import Any

from ..history.history import History
from ..history.steps import Step
from ..transcript.calls import label

_NOT_THE_TASK = ("status", "id", "priority", "activeForm")


def plan_of(steps: list[Step]) -> list[str]:
    """Return a line for each entry of the plan, whether the model wrote it whole or one task at a time."""
    whole: list[str] = []
    tasks: dict[str, dict[str, Any]] = {}
    for step in steps:
        if step.role == "plan" and step.verdict != "failed":
            whole = _lines_of(step.call.parsed()) or whole  # a call without entries only reads the plan
        elif step.role == "task" and step.verdict != "failed":
            _add_or_update_task(step, tasks)
    kept = {number: task for number, task in tasks.items() if task["status"] != "deleted"}
    return whole + [f"- [{task['status']}] {number}: {_subject_of(task)}" for number, task in kept.items()]


def is_open(line: str) -> bool:
    return not line.startswith(("- [completed]", "- [done]", "- [cancelled]"))


def _lines_of(value: Any) -> list[str]:
    if isinstance(value, list):
        return [line for item in value for line in _lines_of(item)]
    if not isinstance(value, dict):
        return [str(value)] if value else []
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
    """Return a line for each command that no later result, and no notice from the agent, has shown to end."""
    running: dict[str, Step] = {}
    for step in steps:
        if step.running_id:
            running.setdefault(step.running_id, step)
        elif step.role == "wait" and (step.exit_code is not None or step.verdict in ("done", "failed")):
            for value in step.call.parsed().values():
                running.pop(str(value), None)
    return [
        f"- {label(step.call, step.profile)}: session ID {name}"
        for name, step in running.items()
        if not _agent_reported_its_end(name, step, history)
    ]


def _agent_reported_its_end(name: str, step: Step, history: History) -> bool:
    """True if a later user turn has the command's id in a tag, as the agent's notices do."""
    return any(f">{name}<" in message.text for message in history.messages[step.at :] if message.role == "user")
