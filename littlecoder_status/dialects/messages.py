"""Anthropic Messages. One user message there may hold several tool results and a user turn."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from ..watchdog.messages import Call, Message, Prompt
from ..watchdog.reply.problems import Prefix
from . import sse
from .base import Dialect
from .chat import chat_request
from .messages_reply import MessagesReader, MessagesWriter
from .values import Json, content_of, count, media_in, text_in, without

# Claude Code's first system block, in which a value changes on every request and breaks the cache.
_BILLING_BLOCK = "x-anthropic-billing-header:"
_SMALLEST_THINKING_BUDGET = 1024
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Source(NamedTuple):
    """The source of a neutral message: some of a wire message's content."""

    message: Json
    content: Any
    siblings: int
    """The number of neutral messages that the wire message became."""


class Messages(Dialect):
    path = "/v1/messages"
    count_path = "/v1/messages/count_tokens"
    reader = MessagesReader
    writer = MessagesWriter
    limit_keys = ("max_tokens",)
    counts_cache_apart = True

    def steadied(self, body: Json) -> Json:
        system = body.get("system")
        if isinstance(system, list) and system and system[0].get("text", "").startswith(_BILLING_BLOCK):
            return body | {"system": system[1:]}
        return body

    def read(self, body: Json) -> Prompt:
        messages = [neutral for message in body["messages"] for neutral in _neutral(message)]
        return self.prompt(body, [text_in(body.get("system"))], messages)

    def write(self, body: Json, view: list[Message]) -> Json:
        # Our own results share a message. Our user turn has its own, as llama.cpp would put it before them.
        groups = groupby(view, lambda message: id(message.source.message) if message.source else message.role)
        return body | {"messages": [_wire(list(group)) for _, group in groups]}

    def with_system(self, body: Json, text: str) -> Json:
        return body | {"system": content_of(Message("system", text), body.get("system"))}

    def as_chat(self, body: Json, view: list[Message]) -> Json:
        functions = [
            without(tool, ["input_schema"]) | {"parameters": tool.get("input_schema", {})}
            for tool in body.get("tools") or []
        ]
        return chat_request(body, text_in(body.get("system")), functions, view)

    def for_summary(self, body: Json, output_limit: int) -> Json:
        asked = self.with_output_limit(without(body, ["stop_sequences", "output_format"]), output_limit)
        if body.get("tools"):
            asked["tool_choice"] = {"type": "none"}
        return asked | {"stream": True}

    def llamacpp_options(self, body: Json, options: Json) -> Json:
        # It drops this API's own choice of no tool, and refuses `ignore_eos` where a tool could be called.
        no_calls = {"tool_choice": "none"} if body.get("tool_choice") == {"type": "none"} else {}
        return {"extra_params": (body.get("extra_params") or {}) | no_calls | options}

    def with_thinking_budget(self, body: Json, tokens: int) -> Json:
        return body | {"thinking": {"type": "enabled", "budget_tokens": tokens}}

    def with_output_limit(self, body: Json, limit: int) -> Json:
        """Set the limit, and keep the thinking budget under it, as vLLM demands."""
        thinking = body.get("thinking")
        if isinstance(thinking, dict) and (count(thinking.get("budget_tokens")) or 0) >= limit:
            fits = limit > _SMALLEST_THINKING_BUDGET
            budget = max(limit * 3 // 4, _SMALLEST_THINKING_BUDGET) if fits else limit * 3 // 4
            body = body | {"thinking": thinking | {"budget_tokens": budget}}
        return body | {"max_tokens": limit}

    def continuing(self, body: Json, prefix: Prefix) -> Json:
        blocks = _reply_blocks(Message("assistant", reasoning=prefix.reasoning), [])
        if not prefix.is_thinking:
            blocks.append({"type": "text", "text": prefix.text})
        return body | {"messages": [*body["messages"], {"role": "assistant", "content": blocks}]}

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def error_event(self, status: int, message: str) -> bytes:
        return sse.encode(self.error(status, message), "error")


def _neutral(message: Json) -> Iterator[Message]:
    role, content = message["role"], message["content"]
    if role not in ("user", "assistant", "system"):
        raise ValueError(role)
    if isinstance(content, str):
        yield Message(role, content, source=Source(message, content, 1))
        return
    results = [block for block in content if block["type"] == "tool_result"]
    rest = [block for block in content if block["type"] != "tool_result"]
    has_turn = bool(rest or not results)
    siblings = len(results) + has_turn
    for block in results:
        yield Message(
            "tool",
            text_in(block.get("content")),
            call_id=str(block["tool_use_id"]),
            media=media_in(block.get("content")),
            failed=bool(block.get("is_error")),
            source=Source(message, [block], siblings),
        )
    if role == "assistant":
        uses = [block for block in rest if block["type"] == "tool_use"]
        calls = [
            Call(str(use["id"]), str(use["name"]), json.dumps(use.get("input"), ensure_ascii=False)) for use in uses
        ]
        reasoning = "".join(block.get("thinking", "") for block in rest)
        yield Message(role, text_in(rest), tuple(calls), reasoning=reasoning, source=Source(message, rest, siblings))
    elif has_turn:
        yield Message(role, text_in(rest), media=media_in(rest), source=Source(message, rest, siblings))


def _wire(group: list[Message]) -> Json:
    first = group[0]
    original: Json = first.source.message if first.source else {"role": "user" if first.role == "tool" else first.role}
    if first.source and first.source.siblings == len(group) and not any(message.edited for message in group):
        return original
    if first.role != "tool":
        return original | {"content": _content(first)}
    return original | {"content": [block for message in group for block in _as_blocks(_content(message))]}


def _as_blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _content(message: Message) -> Any:
    original = message.source.content if message.source else None
    if message.source and not message.edited:
        return original
    if message.role == "assistant":
        return _reply_blocks(message, _as_blocks(original or []))
    if message.role != "tool":
        return content_of(message, original)
    block = original[0] if original else {"type": "tool_result", "tool_use_id": message.call_id}
    if block.get("is_error") and not message.failed:
        block = block | {"is_error": False}
    return [block | {"content": content_of(message, block.get("content"))}]


def _reply_blocks(reply: Message, original: list[Json]) -> list[Json]:
    blocks = [block for block in original if block["type"] not in ("thinking", "text", "tool_use")]
    if reply.reasoning:
        thinking = next((block for block in original if block["type"] == "thinking"), {"signature": ""})
        blocks.insert(0, thinking | {"type": "thinking", "thinking": reply.reasoning})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed()})
    return blocks
