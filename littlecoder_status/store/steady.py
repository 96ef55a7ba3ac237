"""What keeps the start of a conversation's prompt the same: its clocks, and its system prompt on each branch."""

import json
from collections.abc import Mapping

from ..watchdog.branch import Branch, mark_in
from ..watchdog.system_prompt import SteadyPrompt
from ..watchdog.transcript import Place, Transcript
from .database import Connection, insert_for

MOST_SYSTEM_PROMPTS = 20
"""Some agents change theirs with every message. A branch that left before the oldest loses only its cache."""


class Steady:
    def __init__(self, database: Connection) -> None:
        self._read, self._write = database.read, database.write

    def clocks(self, conversation: str) -> dict[str, str]:
        return dict(map(tuple, self._read("SELECT name, times FROM clocks WHERE conversation = ?", (conversation,))))

    def add_clocks(self, conversation: str, clocks: Mapping[str, str]) -> None:
        if clocks:
            self._write(*(insert_for(conversation, "clocks", {"name": name, "times": clocks[name]}) for name in clocks))

    def system_prompt(self, conversation: str, transcript: Transcript) -> SteadyPrompt | None:
        """The one furthest along this branch."""
        stored = self._read("SELECT anchor FROM system_prompts WHERE conversation = ? ORDER BY rowid", (conversation,))
        holding = list(filter(Branch(transcript).contains, (anchor for [anchor] in stored)))
        if not holding:
            return None
        furthest = max(reversed(holding), key=lambda anchor: transcript.index_of(mark_in(anchor)))
        query = "SELECT content FROM system_prompts WHERE conversation = ? AND anchor = ?"
        content = json.loads(self._read(query, (conversation, furthest))[0][0])
        notes = tuple((Place(*place), note) for place, note in content["notes"])
        return SteadyPrompt(content["forwarded"], content["current"] or content["forwarded"], content["setup"], notes)

    def set_system_prompt(self, conversation: str, anchor: str, steady: SteadyPrompt) -> None:
        current = None if steady.current == steady.forwarded else steady.current
        content = {"forwarded": steady.forwarded, "current": current, "setup": steady.setup, "notes": steady.notes}
        recent = f"SELECT rowid FROM system_prompts WHERE conversation = ?1 ORDER BY 1 DESC LIMIT {MOST_SYSTEM_PROMPTS}"
        self._write(
            insert_for(conversation, "system_prompts", {"anchor": anchor, "content": json.dumps(content)}),
            (f"DELETE FROM system_prompts WHERE conversation = ?1 AND rowid NOT IN ({recent})", [conversation]),
        )
