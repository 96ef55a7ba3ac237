"""A request in neutral terms, whatever API it came in."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]

# Generous allowances, in bytes, for the markup that a chat template adds.
MESSAGE_MARKUP = 32
CALL_MARKUP = 64
PROMPT_MARKUP = 512

_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # Node agents send lone surrogates


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(utf8(text))


def first_bytes(text: str, count: int) -> str:
    return text if byte_length(text) <= count else utf8(text[:count])[:count].decode("utf-8", "ignore")


def shared_length(one: str, other: str) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


class Call(NamedTuple):
    id: str
    name: str
    arguments: str

    def parsed(self) -> dict[str, Any]:
        try:
            value = json.loads(self.arguments)
        except (ValueError, RecursionError):
            value = self.arguments
        return value if isinstance(value, dict) else {"": value}


@dataclass(slots=True)
class Message:
    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    reasoning: str = ""
    media: int = 0
    """How many parts are not text."""
    source: Any = None
    """The dialect's own form of this message; None if we made it."""
    edited: bool = False
    size: int = field(init=False)
    """Bytes, and so an upper bound on its tokens, media aside."""

    def __post_init__(self) -> None:
        self.size = MESSAGE_MARKUP + byte_length(self.text) + byte_length(self.reasoning)
        for call in self.calls:
            self.size += CALL_MARKUP + len(call.name) + byte_length(call.arguments)

    def with_text(self, text: str) -> "Message":
        return self if text == self.text else replace(self, text=text, edited=True)

    @property
    def own_words(self) -> str:
        """The text without the reminders that agents slip into user turns, and rewrite later."""
        return _REMINDER.sub("", self.text).strip()


def size_of(messages: Iterable[Message]) -> int:
    return sum(message.size for message in messages)


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    """All that follows the system prompt."""
    system: str = ""
    tools: str = ""
    """Their definitions, in whatever spelling the dialect has."""
    tool_names: tuple[str, ...] = ()
    options: str = ""
    """The model and every option that may reach its template."""
    model: str | None = None
    thinking: str | None = None
    output_limit: int | None = None

    @property
    def preamble_size(self) -> int:
        return PROMPT_MARKUP + byte_length(self.system) + byte_length(self.tools)


def as_one_turn(prompt: Prompt) -> list[Message] | None:
    """opencode asks for its title in two user turns in a row, which strict templates refuse."""
    messages = prompt.messages
    if prompt.tools or len(messages) < 2 or any(message.role != "user" or message.media for message in messages):
        return None
    return [messages[0].with_text("\n".join(message.text for message in messages))]
