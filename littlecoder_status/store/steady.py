"""What keeps the start of a conversation's prompt the same: its clocks, and its system prompt on each branch."""

import json
from collections.abc import Mapping

from ..watchdog.cache.system_prompt import SteadyPrompt
from ..watchdog.opening.shrink import ToolForm
from ..watchdog.transcript.branch import Branch, mark_in
from ..watchdog.transcript.transcript import Place
from .database import Connection, NewRow, insert_for

MOST_SYSTEM_PROMPTS = 20
"""Some agents change theirs with every message. A branch that left before the oldest loses only its cache."""


class Steady:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def clocks(self, conversation: str) -> dict[str, str]:
        return dict(map(tuple, self._read("SELECT name, times FROM clocks WHERE conversation = ?", (conversation,))))

    def add_clocks(self, conversation: str, clocks: Mapping[str, str]) -> None:
        if clocks:
            self._write(*(insert_for(conversation, "clocks", {"name": name, "times": clocks[name]}) for name in clocks))

    def system_prompt(self, conversation: str, branch: Branch) -> SteadyPrompt | None:
        """Return the one that is furthest along this branch."""
        stored = self._read("SELECT anchor FROM system_prompts WHERE conversation = ? ORDER BY rowid", (conversation,))
        anchors = [anchor for [anchor] in stored if branch.contains(anchor)]
        if not anchors:
            return None
        furthest = max(reversed(anchors), key=lambda anchor: branch.transcript.index_of(mark_in(anchor)))
        query = "SELECT content FROM system_prompts WHERE conversation = ? AND anchor = ?"
        content = json.loads(self._read(query, (conversation, furthest))[0][0])
        notes = tuple((Place(*place), note) for place, note in content["notes"])
        forms = tuple(ToolForm(*fields) for fields in content.get("tool_forms", []))
        order = tuple(content.get("tool_order", []))
        current = content["current"] or content["forwarded"]
        return SteadyPrompt(content["forwarded"], current, content.get("model_and_tools"), notes, forms, order)

    def set_system_prompt(self, conversation: str, anchor: str, steady: SteadyPrompt) -> None:
        recent = f"SELECT rowid FROM system_prompts WHERE conversation = ?1 ORDER BY 1 DESC LIMIT {MOST_SYSTEM_PROMPTS}"
        self._write(
            insert_for(conversation, *system_prompt_row(anchor, steady)),
            (f"DELETE FROM system_prompts WHERE conversation = ?1 AND rowid NOT IN ({recent})", [conversation]),
        )


def system_prompt_row(anchor: str, steady: SteadyPrompt) -> NewRow:
    content = {
        "forwarded": steady.forwarded,
        "current": None if steady.current == steady.forwarded else steady.current,
        "model_and_tools": steady.model_and_tools,
        "notes": steady.notes,
        "tool_forms": steady.tool_forms,
        "tool_order": steady.tool_order,
    }
    return NewRow("system_prompts", {"anchor": anchor, "content": json.dumps(content)})
