"""How a command has a running proxy do something now: it leaves an order, and waits for the result."""

import json
import secrets
import time
from dataclasses import dataclass
from typing import Literal

from .database import EMPTY_THE_LOG, Connection, insert_for
from .records import Conversation

OrderedCommand = Literal["compact", "handover"]
OrderState = Literal["given", "taken", "declined", "done", "failed"]
"""An order is declined if it cannot be carried out now, but could be later."""


@dataclass(frozen=True)
class Order:
    id: str
    conversation: str
    command: OrderedCommand
    state: OrderState
    text: str
    """Its progress while it is taken, and then its result or why it has none."""
    at: float
    """When the order was last written. A proxy renews it while it works."""


class Orders:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def give(self, conversation: Conversation, command: OrderedCommand) -> str:
        """Leave an order for the proxy that served its latest request, and return the order's id."""
        name = secrets.token_hex(4)
        row = {"id": name, "command": command, "run": conversation.visit.run, "state": "given"}
        self._write(insert_for(conversation.id, "orders", row | {"answer": '""', "at": time.time()}))
        return name

    def get(self, order: str) -> Order | None:
        return next(iter(self._find("id = ?", order)), None)

    def given_to(self, run: str) -> list[Order]:
        return self._find("run = ? AND state = 'given'", run)

    def _find(self, condition: str, value: str) -> list[Order]:
        query = f"SELECT id, conversation, command, state, answer AS text, at FROM orders WHERE {condition}"
        return [Order(**dict(row, text=json.loads(row["text"]))) for row in self._read(query, (value,))]

    def set_state(self, order: str, state: OrderState, text: str = "") -> None:
        query = "UPDATE orders SET state = ?, answer = ?, at = ? WHERE id = ?"
        self._write((query, [state, json.dumps(text), time.time(), order]))

    def remove(self, order: str) -> None:
        self._write(("DELETE FROM orders WHERE id = ?", [order]))
        self._read(EMPTY_THE_LOG)  # its text may have been a handover
