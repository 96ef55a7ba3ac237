"""A request in neutral terms, whatever API it came in."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeVar

T = TypeVar("T")
Role = Literal["system", "user", "assistant", "tool"]

# Generous allowances, in bytes, for the markup that a chat template adds.
MESSAGE_MARKUP = 32
CALL_MARKUP = 64
PROMPT_MARKUP = 512

# Where the template has written the opening tag, only the closing one comes. A mention of it stands in quotes, or like
# a word in a sentence.
_THOUGHT_IN_TAGS = re.compile(r"\A(\s*<think>\s*)(.*?)(\s*</think>\s*)", re.DOTALL)
_THOUGHT_BEFORE_A_TAG = re.compile(
    r"\A()(.*?)(\s*(?:(?<![`'\"])(?<!\w )</think>(?=[ \t]*\r?$)|^</think>|(?<![`'\" ])</think>(?=\w))\s*)",
    re.DOTALL | re.MULTILINE,
)


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # Node agents send lone surrogates


def digest(*parts: object) -> str:
    """Return a short hash of the values. Stores hold such hashes, so the recipe must never change."""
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
    """Return the length of the two texts' common prefix."""
    for position, (ours, theirs) in enumerate(zip(one, other, strict=False)):
        if ours != theirs:
            return position
    return min(len(one), len(other))


class SplitText(NamedTuple):
    """The text of a reply, from a server that may have left the reasoning at its start."""

    opening_tag: str
    thought: str
    closing_tag: str
    said: str


def split_off_the_thought(text: str) -> SplitText:
    found = "</think>" in text and (_THOUGHT_IN_TAGS.match(text) or _THOUGHT_BEFORE_A_TAG.match(text))
    if not found or (not found[1] and ("<think>" in found[2] or found[2].count("```") % 2)):
        return SplitText("", "", "", text)
    return SplitText(found[1], found[2], found[3], text[found.end() :])


class Call(NamedTuple):
    id: str
    name: str
    arguments: str

    def parsed(self) -> dict[str, Any]:
        """Return the arguments as a dict. Any that are not a JSON object are under the key ""."""
        try:
            value = json.loads(self.arguments)
        except (ValueError, RecursionError):
            value = self.arguments
        return value if isinstance(value, dict) else {"": value}


@dataclass(slots=True)
class Message:
    """One message. Histories share it, so never change it in place: make another with `replace`."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    """The id of the call that it is the result of."""
    reasoning: str = ""
    media: tuple[Any, ...] = ()
    """Images and other attachments, in the dialect's own form."""
    failed: bool = False
    """Whether the agent flagged the result as an error."""
    source: Any = None
    """The dialect's own form of the message, or None if lcs made it."""
    edited: bool = False
    is_record: bool = False
    """Whether it is a handover of ours that records hidden turns."""
    size: int = field(init=False)
    """The size in bytes, which is an upper bound on its tokens, attachments aside."""
    memo: dict[object, Any] = field(init=False, compare=False, repr=False)
    """A cache of what was derived from the message, by function. A copy starts with an empty one."""

    def __post_init__(self) -> None:
        self.memo = {}
        self.size = MESSAGE_MARKUP + byte_length(self.text) + byte_length(self.reasoning)
        for call in self.calls:
            self.size += CALL_MARKUP + len(call.name) + byte_length(call.arguments)

    def without_reasoning(self) -> "Message":
        """Return it without reasoning, or a leading <think> block. A reply with nothing else keeps them."""
        text = split_off_the_thought(self.text).said
        if not (text or self.calls) or (text == self.text and not self.reasoning):
            return self
        return replace(self, text=text, reasoning="", edited=True)

    def with_reasoning(self, shorter: str) -> "Message":
        """Return it with this in the place of its reasoning, wherever it has that."""
        split = split_off_the_thought(self.text)
        if self.reasoning:
            return self if shorter == self.reasoning else replace(self, reasoning=shorter, edited=True)
        return self.with_text("".join(split._replace(thought=shorter))) if split.thought else self

    def with_text(self, text: str) -> "Message":
        return self if text == self.text else replace(self, text=text, edited=True)


def memoised(memo: dict[object, Any], key: object, compute: Callable[[], T]) -> T:
    """Return the value that `memo` has for the key, and compute it first if there is none."""
    if key not in memo:
        memo[key] = compute()
    value: T = memo[key]
    return value


def once_per_message(work: Callable[[Message], T]) -> Callable[[Message], T]:
    """Cache a function's result on its message."""

    return lambda message: memoised(message.memo, work, lambda: work(message))


def size_of(messages: Iterable[Message]) -> int:
    return sum(message.size for message in messages)


def least_size_of(messages: Iterable[Message]) -> int:
    """Return the bytes that every template renders. Reasoning does not count, as some leave it out."""
    return sum(map(_least_size, messages))


def is_larger_than(messages: Iterable[Message], max_bytes: float) -> bool:
    """Return whether `least_size_of` them exceeds `max_bytes`, and read no more of them than that takes."""
    return any(size > max_bytes for size in accumulate(map(_least_size, messages), initial=0))


@once_per_message
def _least_size(message: Message) -> int:
    return message.without_reasoning().size if message.role == "assistant" else message.size


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    """All that follows the system prompt."""
    system: str = ""
    system_turns: int = 1
    """The number of messages that the system prompt came in."""
    tools: str = ""
    """The tools' definitions, as the dialect writes them."""
    tool_names: tuple[str, ...] = ()
    tool_parameters: tuple[Set[str], ...] = ()
    """The names of each tool's parameters."""
    options: str = ""
    """The model's name, and every option that may reach its template."""
    model: str | None = None
    thinking: str | None = None
    output_limit: int | None = None
    wants_json: bool = False
    """Whether the reply has to follow a schema."""
    wants_several: bool = False
    """Whether the server is to write more than one reply."""
    may_call: bool = False
    """Whether the model has tools, and is free to call them."""
    continues: str | None = None
    """The id of an earlier response, if the server holds the history and the request only adds to it."""

    @property
    def opening_size(self) -> int:
        return PROMPT_MARKUP + byte_length(self.system) + byte_length(self.tools)
