"""The one user message that stands for a compacted history. Code writes all of it but the summary."""

from .files import Use, file_uses
from .history import History
from .messages import byte_length, first_bytes
from .window import Window

RESUME = "Go on from the summary. Do not re-read files, except lines needed for an edit."
LATEST = "User, the latest message when this was written"
SHORTEST_QUOTE = 160
LONGEST_REPEAT = 1024


def handover(history: History, start: int, end: int, summary: str, budget: int) -> str:
    """Covers all before `end`, for a tail from `start`. The user's words and the files get `budget` bytes each."""
    sections = [
        "[Earlier turns were compacted.]",
        *_user_words(history, start, end, budget),
        f"# Summary\n{summary}",
        *_files(history, end, budget),
        RESUME,
    ]
    return "\n\n".join(sections)


def usual_budget(window: Window) -> int:
    """An eighth of the window, at three bytes a token."""
    return window.tokens * 3 // 8


def _user_words(history: History, start: int, end: int, budget: int) -> list[str]:
    spoken = {
        i: m for i, m in enumerate(history.messages[:end]) if i >= history.origin and m.role in ("user", "system")
    }
    latest, answered = history.latest_request(end), history.last("assistant")
    # Whole: the opening, where agents also put the project's instructions, and what only this message will show.
    first = next((i for i, message in spoken.items() if message.own_words), None)
    whole = {i for i in spoken if i in (history.origin, first, latest, start) or answered < i < start}
    below = {i for i in spoken if i > start and byte_length(spoken[i].text) > LONGEST_REPEAT}
    newest_of_each = {message.text: i for i, message in spoken.items() if message.own_words}.values()
    sizes = {i: byte_length(spoken[i].text) for i in sorted(newest_of_each) if i not in whole and i not in below}
    room = budget - sum(byte_length(spoken[i].text) for i in whole - below)
    kept = _newest_that_fit({i: min(size, SHORTEST_QUOTE) + 16 for i, size in sizes.items()}, max(room, budget // 4))
    share = max(_fair_share([sizes[i] for i in kept], room), SHORTEST_QUOTE)

    sections = []
    for i in sorted(whole | kept):
        message = spoken[i]
        text = first_bytes(message.text, SHORTEST_QUOTE if i in below else message.size if i in whole else share)
        shortened = " [in full below]" if i in below else " [shortened to save room]" * (text != message.text)
        attached = " [had an attachment]" * bool(message.media)
        sections.append(f"# {LATEST if i == latest else message.role.title()}{shortened}{attached}\n{text}")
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
