"""Writes what a handover says of the tool calls between two things that were said."""

import posixpath
from typing import NamedTuple

from .. import prompts
from ..history.steps import Step
from ..messages import first_bytes
from ..transcript.calls import label, shortest_names
from .budget import Form, Keep, Rank


class _Detail(NamedTuple):
    """How much one form of a list shows."""

    rank: Rank
    most_files: int
    """The limit for each use, such as "read"."""
    most_lines: int


LONGEST_PATH = 300
LONGEST_ACTION = 90
SHORTEST_SHARED_FOLDER = 20
_OVERTAKEN_BY = {
    "removed": ("changed", "perhaps changed"),
    "changed": ("removed", "perhaps removed"),
    "perhaps changed": ("removed",),
}
"""The earlier uses of a file that each use makes untrue."""
_IN_HAND = (_Detail(Rank.GIST, 12, 1), _Detail(Rank.STEPS, 100, 12), _Detail(Rank.OLD, 100, 60))
_FOLDED = (_Detail(Rank.ESSENTIAL, 12, 20),)
"""For a task that no summary stands for."""
_RECENTLY_FINISHED = (_Detail(Rank.ACTIONS, 6, 3), _Detail(Rank.OLD, 20, 20))
_FINISHED = (_Detail(Rank.OLD, 6, 3), _Detail(Rank.BULK, 20, 20))


def calls_of_the_task_in_hand(steps: list[Step]) -> Keep:
    """List the files, and how each call ended that did more than read. Actions are the last lines to go."""
    listed = [step for step in steps if not step.only_read]
    paths = _paths_by_use(steps)
    forms = []
    for rank, most_files, most_lines in _IN_HAND:
        earlier = listed[:-most_lines]
        actions = [step for step in earlier if step.is_an_action][-most_lines:]
        lines = [step.line() for step in [*actions, *listed[-most_lines:]]]
        note = [prompts.EARLIER_CALLS] if len(earlier) > len(actions) else []
        text = "\n".join([prompts.STEPS.format(count=len(steps)), *_file_lines(paths, most_files), *note, *lines])
        forms.append(Form(rank, text))
    return Keep("list of calls", tuple(forms))


def calls_of_a_finished_task(steps: list[Step], *, is_recent: bool, is_summarised: bool) -> Keep:
    """List the files and the actions. Outputs are left out, as the answer has what mattered of them."""
    actions = list(dict.fromkeys(_action(step) for step in steps if step.is_an_action))
    paths = _paths_by_use(steps)
    forms = []
    summarised = _RECENTLY_FINISHED if is_recent else _FINISHED
    for rank, most_files, most_lines in summarised if is_summarised else _FOLDED:
        note = [prompts.EARLIER_ACTIONS.format(count=len(actions) - most_lines)] if len(actions) > most_lines else []
        lines = [*_file_lines(paths, most_files), *note, *actions[-most_lines:]] or [prompts.ONLY_LOOKED]
        forms.append(Form(rank, "\n".join([prompts.STEPS.format(count=len(steps)), *lines])))
    return Keep("list of calls", tuple(forms))


def _action(step: Step) -> str:
    ending = {"failed": prompts.IT_FAILED, "running": prompts.IT_WENT_ON}.get(step.verdict, "")
    return prompts.ACTION.format(call=label(step.call, step.profile, LONGEST_ACTION)) + ending


def _paths_by_use(steps: list[Step]) -> dict[str, list[str]]:
    """Return the steps' files for each use, oldest first. A file that was "read" is not also "partly read"."""
    files = [file for step in steps for file in step.files]
    names = shortest_names(file.path for file in files)
    paths: dict[str, dict[str, None]] = {use: {} for use in prompts.FILES}
    for file in files:
        name = names[file.path]
        paths[file.use][name] = None
        for use in _OVERTAKEN_BY.get(file.use, ()):
            paths[use].pop(name, None)
    better = {"partly read": paths["read"], "perhaps changed": paths["changed"], "perhaps removed": paths["removed"]}
    return {use: [path for path in paths[use] if path not in better.get(use, ())] for use in paths}


def _file_lines(paths_by_use: dict[str, list[str]], most: int) -> list[str]:
    """Return a line for each use, with its newest `most` files."""
    lines = []
    for use, title in prompts.FILES.items():
        paths = paths_by_use[use]
        earlier = [prompts.MORE_FILES.format(count=len(paths) - most)] if len(paths) > most else []
        folder = _shared_folder(paths[-most:])
        shown = [
            first_bytes(path.removeprefix(f"{folder}/") if folder else path, LONGEST_PATH) for path in paths[-most:]
        ]
        if shown:
            where = prompts.IN_FOLDER.format(folder=first_bytes(folder, LONGEST_PATH)) if folder else ""
            lines.append(f"{title}: {', '.join([*earlier, *shown])}{where}")
    return lines


def _shared_folder(paths: list[str]) -> str:
    """Return the folder that holds all the paths, or nothing if naming it once would save no room."""
    is_comparable = len(paths) > 1 and len({posixpath.isabs(path) for path in paths}) == 1
    folder = posixpath.commonpath([posixpath.dirname(path) for path in paths]) if is_comparable else ""
    return folder if len(folder) >= SHORTEST_SHARED_FOLDER else ""
