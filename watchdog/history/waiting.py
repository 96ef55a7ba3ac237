"""Tells a model that waits for something from one that is stuck."""

import re

from ..transcript.calls import command_of
from ..transcript.transcript import Transcript
from .steps import Step

_WAITING_COMMAND = re.compile(r"(?im)(?:^|[;&|(]|\bdo\b)\s*(?:sleep|wait|start-sleep)\b")
_WAITING_TOOL = re.compile(r"(?i)sleep|wait|poll")
_IN_THE_BACKGROUND = re.compile(r"(?m)(?<![&|>])&\s*(?:$|\)|echo\b|disown\b)|\bnohup\b")
_LOOKS_OUTSIDE = re.compile(
    r"(?im)(?:^|[;&|(])\s*(?:curl|wget|gh|glab|kubectl|helm|docker|podman|ssh|systemctl|journalctl|ps|pgrep|tail|squeue"
    r"|aws|gcloud|az|nc|ping|nvidia-smi)\b"
)
_ABOUT_A_STATE = re.compile(r"(?i)status|progress|health")
_UNFINISHED = re.compile(r"(?i)\b(?:pending|queued|running|in[ _-]progress|waiting|not ready)\b|\d ?%")
LONGEST_STATUS = 2000


def still_running(steps: list[Step], transcript: Transcript) -> list[Step]:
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


def is_waiting(step: Step, running: list[Step]) -> bool:
    """Return whether the step surely waits, and so is no part of a loop."""
    if step.verdict == "running" or (step.role == "wait" and step.verdict == "unknown"):
        return True
    if (command := command_of(step.call, step.profile)) is not None:
        return bool(running) or _WAITING_COMMAND.search(command) is not None
    if step.role == "read":  # perhaps of the file that the command writes to
        return any(file.path in start.call.arguments + start.output for start in running for file in step.files)
    return step.role == "other" and (bool(running) or _WAITING_TOOL.search(step.call.name) is not None)


def may_be_a_poll(step: Step) -> bool:
    """Return whether the step asks about something that can change by itself, such as a build on another machine."""
    if step.is_a_check or step.role in ("read", "edit"):
        return False
    command = command_of(step.call, step.profile)
    if command is None:
        asks = _ABOUT_A_STATE.search(step.call.name + step.call.arguments)
    else:
        asks = _LOOKS_OUTSIDE.search(command) or (
            None if command.startswith("git ") else _ABOUT_A_STATE.search(command)
        )
    return bool(asks) or (len(step.output) < LONGEST_STATUS and _UNFINISHED.search(step.output) is not None)
