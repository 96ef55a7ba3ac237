"""What the proxy needs to know of an API."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from ..watchdog.history import History
from ..watchdog.messages import Message, Prompt
from ..watchdog.meter import Progress, Usage
from ..watchdog.model import Reply
from . import sse

Json = dict[str, Any]

# What reading JSON of an unexpected shape can raise.
MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError)
_TEMPLATE_OPTIONS = ("model", "chat_template_kwargs", "reasoning_effort", "reasoning", "thinking", "enable_thinking")


class Reader(ABC):
    """Gathers one response, streamed or whole. What it cannot read, it leaves unknown."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.reply = Reply()
        self.model: str | None = None
        self.progress: Progress | None = None
        self.finished = False

    def event(self, event: bytes) -> str | None:
        """Read one event. Returns the request option that alone brought it about, if any."""
        data = sse.data_of(event)
        if data == b"[DONE]":
            self.finished = True
        elif event.startswith(b"error:"):  # older llama.cpp
            self.reply.error = event[6:].decode(errors="replace").strip()
        else:
            return self._take(data)
        return None

    def whole(self, body: bytes) -> None:
        self._take(body)
        self.finished = True

    def _take(self, data: bytes) -> str | None:
        try:
            value = json.loads(data)
            if value.get("error"):
                self.reply.error = json.dumps(value["error"])
                return None
            return self._read(value)
        except MALFORMED:
            return None

    @abstractmethod
    def _read(self, value: Json) -> str | None: ...


class Dialect(ABC):
    """An API that we can meter."""

    path: ClassVar[str]
    reader: ClassVar[type[Reader]]
    limit_keys: ClassVar[tuple[str, ...]]

    @abstractmethod
    def read(self, body: Json) -> Prompt:
        """Raises one of MALFORMED for a shape that we do not know."""

    def steadied(self, body: Json) -> Json:
        """Without what changes on every request for no reason; `body` itself if there is none."""
        return body

    def extras(self, body: Json, *, usage: bool, progress: bool) -> Json:
        """The options to add for these to be reported."""
        return {}

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "code": status}}

    def error_event(self, status: int, message: str) -> bytes:
        return sse.encode(self.error(status, message))

    def prompt(self, body: Json, system: str, messages: list[Message]) -> Prompt:
        return Prompt(
            messages,
            system,
            tools=json.dumps(body["tools"], ensure_ascii=False) if body.get("tools") else "",
            tool_names=tuple(str(tool.get("function", tool).get("name")) for tool in body.get("tools") or ()),
            options=json.dumps({key: body[key] for key in _TEMPLATE_OPTIONS if key in body}, ensure_ascii=False),
            model=string(body.get("model")),
            thinking=_thinking(body),
            output_limit=next(filter(None, (count(body.get(key)) for key in self.limit_keys)), None),
        )


class EditableDialect(Dialect):
    """An API whose requests we can also rewrite."""

    count_path: ClassVar[str | None] = None
    """Where this API counts a request's tokens."""

    @abstractmethod
    def write(self, body: Json, view: list[Message]) -> Json:
        """The request with other messages. Whatever we do not know survives."""

    @abstractmethod
    def as_chat(self, body: Json, view: list[Message]) -> Json:
        """The same as a chat-completions request, which is what servers apply their template to."""

    @abstractmethod
    def for_summary(self, body: Json, output_limit: int) -> Json:
        """The same prompt, asking for plain streamed text."""

    @abstractmethod
    def keep_alive(self, body: Json) -> bytes: ...

    def with_output_limit(self, body: Json, limit: int) -> Json:
        return body | {key: limit for key in self.limit_keys if count(body.get(key))}


def edited(dialect: Dialect, body: Json, history: History) -> Json:
    """`body` itself if nothing is edited, so that its own bytes can be forwarded."""
    has_edits = history.compaction or history.trims
    return dialect.write(body, history.view()) if has_edits and isinstance(dialect, EditableDialect) else body


def _thinking(body: Json) -> str | None:
    """The level, in any of the places where agents state it."""
    nested = ("chat_template_kwargs", "reasoning", "thinking", "output_config")
    options = {**body, **{k: v for name in nested if isinstance(body.get(name), dict) for k, v in body[name].items()}}
    level = string(options.get("reasoning_effort")) or string(options.get("effort"))
    if level == "none" or options.get("enable_thinking") is False or options.get("type") == "disabled":
        return "off"
    return level


def count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def string(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def without(body: Json, keys: Iterable[str]) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def split_prompt(total: Any, cached: Any) -> tuple[int | None, int | None]:
    """Fresh and cached tokens, for the APIs whose input count includes the cached ones."""
    total, cached = count(total), count(cached)
    return (total, None) if total is None or cached is None or cached > total else (total - cached, cached)


def text_and_media(content: Any) -> tuple[str, int]:
    if content is None or isinstance(content, str):
        return content or "", 0
    texts = [part["text"] for part in content if "text" in part]
    return "\n".join(texts), len(content) - len(texts)


def with_text(content: Any, text: str) -> Any:
    """The content with another text, and its other parts kept."""
    media = [part for part in content if "text" not in part] if isinstance(content, list) else []
    return [{"type": "text", "text": text}, *media] if media else text
