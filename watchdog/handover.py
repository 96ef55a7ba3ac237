"""The one user message that stands for a compacted history. Code writes all of it but the summary."""

from .files import Use, file_uses
from .history import History
from .messages import byte_length, first_bytes
from .window import Window

RESUME = "Go on from the summary. Do not re-read files, except lines needed for an edit."
LATEST = "User, the latest message when this was written"
SHORTEST_QUOTE = 160


def handover(history: History, end: int, summary: str, budget: int) -> str:
    """Covers the messages before `end`. The user's words and the file list get `budget` bytes each."""
    sections = [
        "[Earlier turns were compacted.]",
        *_user_words(history, end, budget),
        f"# Summary\n{summary}",
        *_files(history, end, budget),
        RESUME,
    ]
    return "\n\n".join(sections)


def usual_budget(window: Window) -> int:
    """An eighth of the window, at three bytes a token."""
    return window.tokens * 3 // 8


def _user_words(history: History, end: int, budget: int) -> list[str]:
    spoken = [m for m in history.messages[history.origin : end] if m.role in ("user", "system")]
    # An opening of reminders alone is where agents put the project's instructions.
    spoken = [m for i, m in enumerate(spoken) if i == 0 or m.own_words or m.media]
    users = [i for i, message in enumerate(spoken) if message.role == "user"]
    whole = {0, *users[:1], *users[-1:]}
    sizes = {i: byte_length(message.text) for i, message in enumerate(spoken)}
    room = budget - sum(sizes.pop(i, 0) for i in whole)
    kept = _newest_that_fit({i: min(size, SHORTEST_QUOTE) + 16 for i, size in sizes.items()}, max(room, budget // 4))
    share = max(_fair_share([sizes[i] for i in kept], room), SHORTEST_QUOTE)

    sections = []
    for i, message in enumerate(spoken):
        if i in whole or i in kept:
            text = message.text if i in whole else first_bytes(message.text, share)
            notes = " [shortened to save room]" * (text != message.text) + " [had an attachment]" * bool(message.media)
            sections.append(f"# {LATEST if [i] == users[-1:] else message.role.title()}{notes}\n{text}")
    if left_out := len(sizes) - len(kept):
        sections.insert(1, f"[{left_out} older messages were left out to save room.]")
    return sections


def _fair_share(sizes: list[int], room: int) -> int:
    """The cap that brings `sizes` within `room` by shortening only the longest."""
    for position, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - position)):
            return share
        room -= size
    return max(sizes, default=0)


def _newest_that_fit(sizes: dict[int, int], room: int) -> set[int]:
    return {i for i in reversed(sizes) if (room := room - sizes[i]) >= 0}


def _files(history: History, end: int, budget: int) -> list[str]:
    uses = dict.fromkeys(file_uses(history, end))
    listed = [(path, use) for path, use in uses if use != "partly read" or (path, "read") not in uses]
    listed.sort(key=lambda entry: entry[1] == "changed")  # changed files are the last to go
    kept = sorted(_newest_that_fit({i: byte_length(path) + 1 for i, (path, _) in enumerate(listed)}, budget))
    paths: dict[Use, list[str]] = {"read": [], "partly read": [], "changed": []}
    for path, use in (listed[i] for i in kept):
        paths[use].append(path)
    sections = ["\n".join([f"# Files {use}", *names]) for use, names in paths.items() if names]
    if left_out := len(listed) - len(kept):
        sections.append(f"[{left_out} older files were left out to save room.]")
    return sections
