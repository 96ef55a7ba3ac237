"""What lcs needs to know of an API."""

import json
from abc import ABC, abstractmethod
from typing import ClassVar

from ..watchdog.messages import Message, Prompt
from ..watchdog.reply.problems import Prefix
from . import sse
from .reader import Reader
from .values import Json, count, string, without
from .writer import Writer

_TEMPLATE_OPTIONS = ("model", "chat_template_kwargs", "reasoning_effort", "reasoning", "thinking", "enable_thinking")
_THINKING_OPTIONS = ("chat_template_kwargs", "reasoning", "thinking", "output_config")
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "repeat_penalty")
_TEMPERATURE_FOR_CHANCE = 0.8
"""llama.cpp's default."""


class Dialect(ABC):
    path: ClassVar[str]
    count_path: ClassVar[str]
    """Where a server may count such a request's tokens."""
    reader: ClassVar[type[Reader]]
    writer: ClassVar[type[Writer]]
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
    def continuing(self, body: Json, prefix: Prefix) -> Json:
        """Return the request with the beginning of a reply at its end. An empty text there closes the thought."""

    def steadied(self, body: Json) -> Json:
        """Return the body without what changes on every request for no reason."""
        return body

    def extras(self, body: Json, *, progress: bool, speed: bool = False) -> Json:
        """Return the options that make a stream report its usage, and llama-server its progress and speed."""
        return {}

    def llamacpp_options(self, body: Json, options: Json) -> Json:
        """Return what to add to the body, so that llama-server gets these options of its own."""
        return options

    def with_thinking_budget(self, body: Json, tokens: int) -> Json:
        """Return the request with llama-server's limit on reasoning, under its old name and its new one."""
        return body | {"thinking_budget_tokens": tokens, "reasoning_budget_tokens": tokens}

    def with_chance(self, body: Json) -> Json:
        """Return the request without the options that would make the model write the same again."""
        temperature = body.get("temperature")
        is_enough = isinstance(temperature, int | float) and temperature >= _TEMPERATURE_FOR_CHANCE
        fixed = ["seed", "top_k"] if body.get("top_k") == 1 else ["seed"]
        return without(body, fixed) | ({} if is_enough else {"temperature": _TEMPERATURE_FOR_CHANCE})

    def sampling_in(self, body: Json) -> str:
        """Return the request's sampling options as a phrase."""
        return ", ".join(f"{key} {body[key]:g}" for key in _SAMPLING if type(body.get(key)) in (int, float))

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
            tools=json.dumps(tools, ensure_ascii=False, check_circular=False) if tools else "",
            tool_names=tuple(str(tool.get("function", tool).get("name")) for tool in tools),
            tool_parameters=tuple(_parameters_of(tool.get("function", tool)) for tool in tools),
            options=json.dumps({key: body[key] for key in _TEMPLATE_OPTIONS if key in body}, ensure_ascii=False),
            model=string(body.get("model")),
            thinking=_thinking(body),
            output_limit=next(filter(None, limits), None),
            wants_json=_wants_json(body),
            wants_several=(count(body.get("n")) or 1) > 1,
            may_call=bool(tools) and body.get("tool_choice") not in ("none", {"type": "none"}),
        )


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
