"""Conversations, their usage and their events. It is the only channel between lcs processes."""

import json
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..watchdog.meter import Speed
from ..watchdog.state import State, Trigger, after
from . import rows
from .database import EMPTY_THE_LOG, Connection, Statement, insert, insert_for, update
from .events import Event
from .openings import Openings
from .orders import Orders
from .pins import Pins
from .proxies import CONVERSATIONS, Proxies
from .records import Activity, Command, Contents, Conversation, LastTurn, Response, Serving, Totals, Visit
from .replies import Replies
from .schema import NEEDED_TO_GO_ON, NOT_NEEDED_TO_GO_ON
from .windows import Windows

if TYPE_CHECKING:  # these load most of the watchdog, which `lcs status` has no time for
    from ..watchdog.history.refused import ExtraMend
    from ..watchdog.transcript.branch import Branch
    from .edits import Edits
    from .pin_notes import PinNotes
    from .revisions import Revisions
    from .steady import Steady
    from .traces import Traces

RECENT_RESPONSES = 20
RECENT_CONVERSATIONS = 20
_COPIED_TO_A_FORK = (
    "revisions",
    "handovers",
    "message_edits",
    "system_prompts",
    "clocks",
    "pins",
    "pin_notes",
    "tips",
    "aliases",
    "replies",
)
_IS_SIDE = """(conversation = ?1 AND kind = 'side')
    OR conversation IN (SELECT id FROM conversations WHERE parent = ?1 AND side)"""


class Store:
    def __init__(self, database: Connection) -> None:
        self._database = database
        self._read = database.read
        self._write = database.write
        self.replies = Replies(database)
        self.pins = Pins(database)
        self.orders = Orders(database)
        self.openings = Openings(database)
        self.proxies = Proxies(database)
        self.windows = Windows(database)

    @cached_property
    def edits(self) -> "Edits":
        from .edits import Edits

        return Edits(self._database)

    @cached_property
    def pin_notes(self) -> "PinNotes":
        from .pin_notes import PinNotes

        return PinNotes(self._database)

    @cached_property
    def revisions(self) -> "Revisions":
        from .revisions import Revisions

        return Revisions(self._database)

    @cached_property
    def steady(self) -> "Steady":
        from .steady import Steady

        return Steady(self._database)

    @cached_property
    def traces(self) -> "Traces":
        from .traces import Traces

        return Traces(self._database)

    def get(self, conversation: str) -> Conversation | None:
        return self._newest("id = ?", conversation)

    def turns(self, conversation: str) -> int:
        found = self._read("SELECT turns FROM conversations WHERE id = ?", (conversation,))
        return (found[0][0] or 0) if found else 0

    def latest(self, run: str | None = None) -> Conversation | None:
        """Return the conversation that was last active, sub-agents and side requests aside."""
        if run:
            return self._newest("NOT nested AND NOT side AND run = ?", run)
        return self._newest("NOT nested AND NOT side")

    def folders(self) -> list[str]:
        """Return every folder that an agent has run in, as it was spelt then."""
        return [row[0] for row in self._read("SELECT DISTINCT folder FROM conversations WHERE folder IS NOT NULL")]

    def latest_in(self, folders: list[str]) -> Conversation | None:
        return self._newest(
            "NOT nested AND NOT side AND folder IN (SELECT value FROM json_each(?))", json.dumps(folders)
        )

    def latest_of_no_folder(self) -> Conversation | None:
        """Return the latest conversation of `lcs serve`, which does not know where an agent works."""
        return self._newest("NOT nested AND NOT side AND folder IS NULL")

    def with_header(self, header: str) -> Conversation | None:
        return self._newest("header = ?", header)

    def with_response_id(self, response_id: str) -> Conversation | None:
        return self._newest("response_id = ?", response_id)

    def awaiting_the_agents_compaction(self) -> list[Conversation]:
        return [other for other in self._find("NOT side", most=RECENT_CONVERSATIONS) if other.agents_summary]

    def with_prefix(self, prefix: str) -> list[Conversation]:
        return self._find("NOT side AND substr(id, 1, ?) = ?", len(prefix), prefix)

    def active_since(self, moment: float) -> list[Conversation]:
        return self._find("NOT side AND active >= ?", moment)

    def other_active_since(self, conversation: str, moment: float) -> Conversation | None:
        return self._newest("active >= ? AND id != ?", moment, conversation)

    def inactive_since(self, moment: float) -> list[Conversation]:
        return self._find("active < ?", moment)

    def _newest(self, condition: str, *values: Any) -> Conversation | None:
        found = self._find(condition, *values, most=1)
        return found[0] if found else None

    def _find(self, condition: str, *values: Any, most: int = -1) -> list[Conversation]:
        query = f"{CONVERSATIONS} WHERE {condition} ORDER BY active DESC LIMIT ?"
        return [rows.conversation(row) for row in self._read(query, (time.time(), *values, most))]

    def add(self, conversation: Conversation, first_words: str, parent: str | None = None) -> None:
        """Add a conversation. `parent` is the one that it is a side request, a sub-agent or a fork of."""
        row = {"id": conversation.id, "title": conversation.title, "started": conversation.started}
        fixed = {"opening": first_words, "parent": parent, "watchdog": conversation.watchdog}
        self._write(insert("conversations", row | fixed | rows.of_visit(conversation.visit)))

    def claim_side_requests(self, conversation: Conversation) -> None:
        """Give it the side requests that came before it: an agent may ask for a title first."""
        query = "UPDATE conversations SET parent = ? WHERE side AND parent IS NULL AND run = ?"
        self._write((query, [conversation.id, conversation.visit.run]))

    def side_requests_since(self, run: str, moment: float) -> list[Conversation]:
        return self._find("side AND run = ? AND active >= ?", run, moment)

    def set_parent(self, conversation: str, parent: str) -> None:
        self._write(update(conversation, {"parent": parent}))

    def forks_of(self, conversation: str) -> list[Conversation]:
        return self._find("NOT side AND NOT nested AND parent = ?", conversation)

    def unnamed_started_between(self, earliest: float, latest: float) -> list[Conversation]:
        """Return the conversations of `lcs serve` that began in that time, and that their agent gave no id."""
        return self._find("NOT side AND agent IS NULL AND header IS NULL AND started BETWEEN ? AND ?", earliest, latest)

    def set_visit(self, conversation: str, visit: Visit) -> None:
        self._write(update(conversation, rows.of_visit(visit)))

    def set_serving(self, conversation: str, serving: Serving) -> None:
        self._write(update(conversation, rows.of_serving(serving)))

    def set_state(self, conversation: str, state: State) -> None:
        self._write(update(conversation, {"watchdog": state}))

    def set_activity(self, conversation: str, activity: Activity) -> None:
        self._write(update(conversation, {"activity": activity.text, "activity_until": activity.until}))

    def set_refusal(self, conversation: str, refusal: str) -> None:
        self._write(update(conversation, {"refusal": refusal}))

    def set_repeats(self, conversation: str, times: int) -> None:
        self._write(update(conversation, {"repeats": times}))

    def set_agents_summary(self, conversation: str, excerpt: str | None) -> None:
        self._write(update(conversation, {"agents_summary": excerpt}))

    def set_extra_mends(self, conversation: str, extra: frozenset["ExtraMend"]) -> None:
        self._write(update(conversation, {"extra_mends": json.dumps(sorted(extra))}))

    def copy_to_a_fork(self, parent: str, fork: str, branch: "Branch") -> None:
        """Give a fork the prompt of the point where it left, and all the pins."""
        from .revisions import applies

        statements = []
        for table in _COPIED_TO_A_FORK:
            for row in self._read(f"SELECT * FROM {table} WHERE conversation = ? ORDER BY rowid", (parent,)):
                columns = dict(row) | {"conversation": fork}
                if "anchor" not in columns or applies(columns, branch):
                    statements.append(insert(table, columns | {"turn": 0} if "turn" in columns else columns))
        self._write(*statements)

    def ask_to_compact(self, conversation: Conversation, focus: str = "") -> None:
        self._write(update(conversation.id, {"pending": conversation.pending or "compact", "focus": focus}))

    def ask_to_clear(self, conversation: Conversation) -> None:
        """Order a clear. The counters are zeroed, and the watchdog is rearmed, at once."""
        unknown = dict.fromkeys(["input", "output", "cache_read", "cache_write", "cache_hit", "context_tokens"])
        zero = dict.fromkeys(["responses", "compactions", "trims"], 0)
        pending = None if conversation.visit.metered_only else "clear"
        now = {
            "pending": pending,
            "focus": None,
            "watchdog": after(conversation.watchdog, Trigger.CLEARED),
            "contents": None,
        }
        self._write(update(conversation.id, unknown | zero | now))

    def command_done(self, conversation: str, command: Command) -> None:
        query = "UPDATE conversations SET pending = NULL, focus = NULL WHERE id = ? AND pending = ?"
        self._write((query, [conversation, command]))

    def add_response(self, conversation: str, response: Response, last_turn: LastTurn | None = None) -> None:
        statements = [insert_for(conversation, "responses", rows.of_response(response))]
        if response.kind != "side":
            added = {name: count for name, count in rows.of_tokens(response.usage).items() if count is not None}
            added |= {"responses": 1, "turns": int(response.kind == "turn")}
            changes = rows.of_last_turn(last_turn) | {"refusal": None} if last_turn else {}
            statements.append(update(conversation, changes, added))
        self._write(*statements)

    def responses(self, conversation: str) -> list[Response]:
        found = self._read("SELECT * FROM responses WHERE conversation = ? ORDER BY rowid", (conversation,))
        return [rows.response(row) for row in found]

    def side_responses(self, conversation: str) -> list[Response]:
        """Return the responses to the side requests that the agent made for it."""
        return [rows.response(row) for row in self._read(f"SELECT * FROM responses WHERE {_IS_SIDE}", (conversation,))]

    def set_contents(self, conversation: str, contents: Contents, *, of_a_turn: bool, kept_out: int = 0) -> None:
        """Store the contents of its latest turn, or else of what idle work has made of that."""
        changes: dict[str, Any] = {"contents": rows.of_contents(contents)}
        if not of_a_turn:
            self._write(update(conversation, changes | {"context_tokens": sum(contents.parts.values())}))
            return
        latest = "SELECT max(rowid) FROM responses WHERE conversation = ? AND kind = 'turn'"
        query = f"UPDATE responses SET parts = ?, kept_out = ? WHERE rowid = ({latest})"
        self._write(update(conversation, changes), (query, [json.dumps(contents.parts), kept_out, conversation]))

    def contents(self, conversation: Conversation) -> Contents | None:
        """Return the contents, unless they are older than the context on its line."""
        found = self._read("SELECT contents FROM conversations WHERE id = ? AND contents NOT NULL", (conversation.id,))
        contents = rows.contents(found[0][0]) if found else None
        return contents if contents and sum(contents.parts.values()) == conversation.last_turn.context_tokens else None

    def longest_recent_reply(self, conversation: str) -> int:
        """Return the tokens of the longest recent reply, with all its tries. A runaway needs no room."""
        recent = """SELECT turn, output FROM responses WHERE conversation = ? AND kind IN ('turn', 'wasted')
            AND NOT coalesce(ran_away, 0) ORDER BY rowid DESC LIMIT ?"""
        query = f"SELECT max(tokens) FROM (SELECT sum(output) AS tokens FROM ({recent}) GROUP BY turn)"
        [[longest]] = self._read(query, (conversation, RECENT_RESPONSES))
        return int(longest or 0)

    def side_totals(self, conversation: str) -> Totals:
        """Return the totals of the side requests that the agent made for it."""
        sums = "count(*), sum(input), sum(output), sum(cache_read), sum(cache_write)"
        query = f"SELECT {sums} FROM responses WHERE {_IS_SIDE}"
        return Totals(*self._read(query, (conversation,))[0])

    def seconds_per_token(self, conversation: str) -> float | None:
        """Return how long the server took for each fresh token."""
        pace = "total(prompt_ms) / 1000 / sum(input + coalesce(cache_write, 0))"
        query = f"SELECT {pace} FROM responses WHERE conversation = ? AND prompt_ms > 0 AND input IS NOT NULL"
        seconds: float | None = self._read(query, (conversation,))[0][0]
        return seconds

    def speed(self, conversation: str) -> Speed:
        """Return the server's speed over the latest responses that it timed itself."""
        recent = """SELECT * FROM responses WHERE conversation = ? AND output_ms NOT NULL
            AND kind IN ('turn', 'summary') ORDER BY rowid DESC LIMIT ?"""
        query = f"SELECT sum(input), sum(prompt_ms), sum(output), sum(output_ms) FROM ({recent})"
        return Speed.of(*self._read(query, (conversation, RECENT_RESPONSES))[0])

    def add_event(self, conversation: str, event: Event) -> None:
        self._write(insert_for(conversation, "events", rows.of_event(event)))

    def events(self, conversation: str, skip: int = 0) -> list[Event]:
        query = "SELECT * FROM events WHERE conversation = ? ORDER BY rowid LIMIT -1 OFFSET ?"
        return [rows.event(row) for row in self._read(query, (conversation, skip))]

    def forget(self, conversations: list[str]) -> None:
        """Delete them, with their side requests and their sub-agents."""
        statements: list[Statement] = []
        chosen = """WITH RECURSIVE family (id) AS (
            SELECT ?1 UNION SELECT child.id FROM conversations AS child JOIN family ON child.parent = family.id
            WHERE side OR nested
        ) SELECT id FROM family"""
        for conversation in conversations:
            for table in (*NEEDED_TO_GO_ON, *NOT_NEEDED_TO_GO_ON):
                statements.append((f"DELETE FROM {table} WHERE conversation IN ({chosen})", [conversation]))
            statements.append((f"DELETE FROM conversations WHERE id IN ({chosen})", [conversation]))
        self._write(*statements)
        self._read(EMPTY_THE_LOG)
