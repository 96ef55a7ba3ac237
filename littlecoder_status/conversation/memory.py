"""What a proxy remembers of its recent conversations, and is not worth storing."""

from typing import Any, TypeVar

T = TypeVar("T")

MOST_CONVERSATIONS = 32
MOST_BYTES_OF_HISTORY = 8_000_000


class Memory:
    """At most one frozen value of each type. The module that needs a value defines its type."""

    def __init__(self) -> None:
        self._values: dict[type, Any] = {}
        self._history_bytes: dict[type, int] = {}
        self.told: set[str] = set()
        """The notices that are given only once, and have been."""

    def get(self, kind: type[T]) -> T | None:
        return self._values.get(kind)

    def put(self, value: object, history_bytes: int = 0) -> None:
        """Remember a value. If it holds a history, `history_bytes` is the size of that."""
        self._values[type(value)] = value
        if history_bytes:
            self._history_bytes[type(value)] = history_bytes

    @property
    def history_bytes(self) -> int:
        return max(self._history_bytes.values(), default=0)  # the values share their messages

    def forget_the_history(self) -> None:
        while self._history_bytes:
            del self._values[self._history_bytes.popitem()[0]]


class Memories:
    """The memory of each recent conversation."""

    def __init__(self) -> None:
        self._memories: dict[str, Memory] = {}

    def of(self, conversation: str) -> Memory:
        self._memories[conversation] = self._memories.pop(conversation, Memory())  # the most recent comes last
        if len(self._memories) > MOST_CONVERSATIONS:
            del self._memories[next(iter(self._memories))]
        return self._memories[conversation]

    def forget_old_histories(self) -> None:
        """Keep the histories within their budget. The latest is kept whatever its size."""
        size = 0
        for age, memory in enumerate(reversed(self._memories.values())):
            size += memory.history_bytes
            if age and size > MOST_BYTES_OF_HISTORY:
                memory.forget_the_history()
