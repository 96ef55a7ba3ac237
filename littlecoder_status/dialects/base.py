"""What lcs needs to know of an API."""

import json
import time
from abc import ABC, abstractmethod
from typing import ClassVar

from ..watchdog.messages import Call, Message, Prompt
from ..watchdog.meter import Progress, Speed, Usage
from ..watchdog.model import Reply
from . import sse
from .values import MALFORMED, Json, count, milliseconds, string

_TEMPLATE_OPTIONS = ("model", "chat_template_kwargs", "reasoning_effort", "reasoning", "thinking", "enable_thinking")
_THINKING_OPTIONS = ("chat_template_kwargs", "reasoning", "thinking", "output_config")


class Reader(ABC):
    """The reader of one response, streamed or whole. What it cannot read, it leaves unknown."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.reply = Reply()
        self.model: str | None = None
        self.progress: Progress | None = None
        self.speed = Speed()
        self.made_a_checkpoint: bool | None = None
        """Whether the server saved a checkpoint. Only llama-server's progress shows it."""
        self._call_numbers: dict[object, int] = {}
        """The position in the reply of each call, by the key that the stream has for it."""
        self.finished = False
        self.status = 200
        self.sent_at = time.monotonic()
        """When the request was sent, which is just after its reader is made."""

    def event(self, event: bytes) -> str | None:
        """Read one event. Return the request option that alone brought it about, if any."""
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
            if isinstance(timings := value.get("timings"), dict) and not value.get("prompt_progress"):
                self._read_timings(timings)
            return self._read(value)
        except MALFORMED:
            return None

    def _read_timings(self, timings: Json) -> None:
        """Read what llama-server adds to an event. While it reports progress, these are not yet valid."""
        usage = self.usage
        fresh = count(timings.get("prompt_n"))
        written = count(timings.get("predicted_n"))
        usage.prompt_ms = milliseconds(timings.get("prompt_ms"))
        usage.output_ms = milliseconds(timings.get("predicted_ms"))
        self.speed = Speed.of(fresh, usage.prompt_ms, written, usage.output_ms)
        # Without the cached tokens, which ik_llama.cpp leaves out, the fresh ones would pass for the whole prompt.
        if fresh is not None and (cached := count(timings.get("cache_n"))) is not None:
            usage.input = fresh
            usage.cache_read = cached
            usage.output = written

    @abstractmethod
    def _read(self, value: Json) -> str | None: ...

    def _begin_call(self, key: object, call_id: object, name: object) -> None:
        self._call_numbers[key] = len(self.reply.calls)
        self.reply.calls.append(Call(string(call_id) or "", string(name) or "", ""))

    def _add_arguments(self, key: object, text: object) -> None:
        number = self._call_numbers[key]
        call = self.reply.calls[number]
        self.reply.calls[number] = call._replace(arguments=call.arguments + (string(text) or ""))


class Dialect(ABC):
    path: ClassVar[str]
    count_path: ClassVar[str]
    """Where a server may count such a request's tokens."""
    reader: ClassVar[type[Reader]]
    limit_keys: ClassVar[tuple[str, ...]]
    counts_cache_apart: ClassVar[bool] = False
    """Whether input tokens are meant to exclude the cached ones, which some servers get wrong."""
    has_other_tool_types: ClassVar[bool] = False
    """Whether a request may offer tools that are not functions."""

    @abstractmethod
    def read(self, body: Json) -> Prompt:
        """Return the request in neutral terms. Raise one of MALFORMED for an unknown shape."""

    @abstractmethod
    def write(self, body: Json, view: list[Message]) -> Json:
        """Return the request with other messages. Unknown fields survive."""

    @abstractmethod
    def with_system(self, body: Json, text: str) -> Json:
        """Return the request with this text as its one system prompt."""

    @abstractmethod
    def as_chat(self, body: Json, view: list[Message]) -> Json:
        """Like `write`, but return a chat-completions request, which is what a chat template takes."""

    @abstractmethod
    def for_summary(self, body: Json, output_limit: int) -> Json:
        """Return the request changed to ask for plain streamed text."""

    @abstractmethod
    def keep_alive(self, body: Json, first: Json | None) -> bytes:
        """Return an event that shows the stream to be alive. `first` is its first event, if it has had one."""

    @abstractmethod
    def second_try(self, relayed: list[Json], note: str) -> "SecondTry":
        """Return the way to go on in a stream that has had these events of an abandoned reply."""

    @abstractmethod
    def own_reply(self, body: Json, text: str) -> bytes:
        """Return a whole stream with this text, for a request that lcs serves in the model's place."""

    def steadied(self, body: Json) -> Json:
        """Return the body without what changes on every request for no reason."""
        return body

    def extras(self, body: Json, *, progress: bool, speed: bool = False) -> Json:
        """Return the options that make a stream report its usage, and llama-server its progress and speed."""
        return {}

    def llamacpp_options(self, body: Json, options: Json) -> Json:
        """Return what to add to the body, so that llama-server gets these options of its own."""
        return options

    def with_output_limit(self, body: Json, limit: int) -> Json:
        return body | {key: limit for key in self.limit_keys if count(body.get(key))}

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "code": status}}

    def error_event(self, status: int, message: str) -> bytes:
        return sse.encode(self.error(status, message))

    def prompt(self, body: Json, system: list[str], messages: list[Message]) -> Prompt:
        limits = [count(body.get(key)) for key in self.limit_keys]
        tools = body.get("tools") or ()
        return Prompt(
            messages,
            "\n".join(system),
            system_turns=len(system),
            tools=json.dumps(tools, ensure_ascii=False) if tools else "",
            tool_names=tuple(str(tool.get("function", tool).get("name")) for tool in tools),
            tool_parameters=tuple(_parameters_of(tool.get("function", tool)) for tool in tools),
            options=json.dumps({key: body[key] for key in _TEMPLATE_OPTIONS if key in body}, ensure_ascii=False),
            model=string(body.get("model")),
            thinking=_thinking(body),
            output_limit=next(filter(None, limits), None),
            wants_json=_wants_json(body),
        )


class SecondTry(ABC):
    """An adapter that makes the events of a second reply read as the rest of the first."""

    closing_events = b""

    def adapted(self, event: bytes) -> bytes:
        value = sse.value_of(event)
        if value is None:
            return event
        try:
            adapted = self._adapted(value)
        except MALFORMED:
            return event
        return sse.encode(adapted, adapted.get("type")) if adapted else b""

    @abstractmethod
    def _adapted(self, value: Json) -> Json | None: ...


def _thinking(body: Json) -> str | None:
    """Return the thinking level, from any of the places where agents state it."""
    options = dict(body)
    for name in _THINKING_OPTIONS:
        if isinstance(body.get(name), dict):
            options |= body[name]
    level = string(options.get("reasoning_effort")) or string(options.get("effort"))
    if level == "none" or options.get("enable_thinking") is False or options.get("type") == "disabled":
        return "off"
    return level


def _wants_json(body: Json) -> bool:
    return any("json" in str(body.get(key)) for key in ("response_format", "output_format", "output_config", "text"))


def _parameters_of(tool: Json) -> frozenset[str]:
    schema = tool.get("parameters") or tool.get("input_schema") or {}
    return frozenset(schema.get("properties") or ())
