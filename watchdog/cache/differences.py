"""Finds where the next session's opening may begin to differ from the last one's. A checkpoint belongs there."""

import re

from ..messages import shared_length

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\b(?:20\d\d[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]20\d\d|{_MONTH} \d\d?,? 20\d\d|\d\d?\.? {_MONTH} 20\d\d)"
)
_TODAY = re.compile(r"^.*\b(?:today|date)\b.*$", re.IGNORECASE | re.MULTILINE)
_STATE_OF_GIT = re.compile(r"^\W*(?:git ?status|git snapshot|current branch)\b", re.IGNORECASE | re.MULTILINE)


def likely_differences(prompt: str, earlier_prompt: str | None, old_folder: str | None) -> list[int]:
    """Return the start of each line that is likely to change, in order. Both prompts are as the template writes them.

    `old_folder` is the folder that the prompt was made in, if the agent now works in another.
    """
    positions = [next((line.start() for line in _TODAY.finditer(prompt) if _DATE.search(line[0])), -1)]
    if state_of_git := _STATE_OF_GIT.search(prompt):
        positions.append(state_of_git.end())
    if old_folder:
        positions.append(prompt.find(old_folder))
    if earlier_prompt and earlier_prompt != prompt:
        positions.append(shared_length(prompt, earlier_prompt))
    line_starts = {prompt.rfind("\n", 0, position) + 1 for position in positions if position > 0}
    return sorted(line_starts - {0})
