"""A request in neutral terms, whatever API it came in."""

import functools
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar

T = TypeVar("T")
Role = Literal["system", "user", "assistant", "tool"]

# Generous allowances, in bytes, for the markup that a chat template adds.
MESSAGE_MARKUP = 32
CALL_MARKUP = 64
PROMPT_MARKUP = 512

_LEADING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # Node agents send lone surrogates


def digest(*parts: object) -> str:
    """Give a short name for these values. Stores hold such names, so the recipe never changes."""
    return hashlib.blake2b(utf8("\0".join(map(str, parts))), digest_size=12).hexdigest()


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(utf8(text))


def first_bytes(text: str, count: int) -> str:
    if byte_length(text) <= count:
        return text
    return utf8(text[:count])[:count].decode("utf-8", "ignore")


def last_bytes(text: str, count: int) -> str:
    if byte_length(text) <= count:
        return text
    return utf8(text[-count:])[-count:].decode("utf-8", "ignore") if count else ""


def shared_length(one: str, other: str) -> int:
    """Count how many characters the two texts have in common at their start."""
    for position, (ours, theirs) in enumerate(zip(one, other, strict=False)):
        if ours != theirs:
            return position
    return min(len(one), len(other))


class Call(NamedTuple):
    id: str
    name: str
    arguments: str

    def parsed(self) -> dict[str, Any]:
        """Arguments that are no JSON object come back under the empty name."""
        try:
            value = json.loads(self.arguments)
        except (ValueError, RecursionError):
            value = self.arguments
        return value if isinstance(value, dict) else {"": value}


@dataclass(slots=True, weakref_slot=True)
class Message:
    """This is one message. Requests share it, so it is never changed in place: `replace` makes another."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    """This is the call that this is the result of."""
    reasoning: str = ""
    media: tuple[Any, ...] = ()
    """These are images and other parts that are not text, in the dialect's own form."""
    failed: bool = False
    """The agent flagged this result as an error."""
    source: Any = None
    """This is the dialect's own form of the message. It is None if we made the message."""
    edited: bool = False
    is_record: bool = False
    """Whether it is a handover of ours that records hidden turns."""
    size: int = field(init=False)
    """This is its size in bytes, and so an upper bound on its tokens, media aside."""
    memo: dict[object, Any] = field(init=False, compare=False, repr=False)
    """This holds what has been worked out from this message, by the function that did so. A copy starts with none."""

    def __post_init__(self) -> None:
        self.memo = {}
        self.size = MESSAGE_MARKUP + byte_length(self.text) + byte_length(self.reasoning)
        for call in self.calls:
            self.size += CALL_MARKUP + len(call.name) + byte_length(call.arguments)

    def without_reasoning(self) -> "Message":
        """Some servers leave the reasoning at the start of the text. A reply that has nothing else keeps it."""
        text = _LEADING_THOUGHT.sub("", self.text)
        if not (text or self.calls) or (text == self.text and not self.reasoning):
            return self
        return replace(self, text=text, reasoning="", edited=True)

    def with_text(self, text: str) -> "Message":
        return self if text == self.text else replace(self, text=text, edited=True)


def once_per_message(work: Callable[[Message], T]) -> Callable[[Message], T]:
    """Decorates a function that depends on the message alone, so that later requests find its result ready."""

    @functools.wraps(work)
    def remembered(message: Message) -> T:
        if work not in message.memo:
            message.memo[work] = work(message)
        result: T = message.memo[work]
        return result

    return remembered


def size_of(messages: Iterable[Message]) -> int:
    return sum(message.size for message in messages)


def least_size_of(messages: Iterable[Message]) -> int:
    """Give the bytes that any template renders. It may leave out all the reasoning."""
    return size_of(message.without_reasoning() if message.role == "assistant" else message for message in messages)


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    """These are all that follows the system prompt."""
    system: str = ""
    system_turns: int = 1
    """This says how many messages the system prompt came in."""
    tools: str = ""
    """These are their definitions, in whatever spelling the dialect has."""
    tool_names: tuple[str, ...] = ()
    tool_parameters: tuple[Set[str], ...] = ()
    """These are the names of each tool's parameters."""
    options: str = ""
    """These are the model and every option that may reach its template."""
    model: str | None = None
    thinking: str | None = None
    output_limit: int | None = None
    wants_json: bool = False
    """The reply has to follow a schema."""
    continues: str | None = None
    """This is the id of an earlier response, if the server holds the history and the request only adds to it."""
    tools_source: Any = field(default=None, compare=False, repr=False)
    """This is the dialect's own form of `tools`."""

    @property
    def preamble_size(self) -> int:
        return PROMPT_MARKUP + byte_length(self.system) + byte_length(self.tools)
