"""Anthropic Messages. One user message there may hold several tool results and a user turn."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

from ..watchdog.messages import Call, Message, Prompt
from . import sse
from .base import EditableDialect, Json, Reader, count, string, text_and_media, with_text, without
from .chat import chat_message

# Claude Code's first system block, in which a value changes on every request and breaks the cache.
_BILLING_BLOCK = "x-anthropic-billing-header:"
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Part(NamedTuple):
    """The source of a neutral message: some of a wire message's content."""

    message: Json
    content: Any
    of: int


class MessagesReader(Reader):
    def _read(self, value: Json) -> None:
        kind = value.get("type")
        if kind == "message_start":
            self.model = string(value["message"].get("model"))
            self._read_usage(without(value["message"]["usage"], ["output_tokens"]))  # that one is a placeholder
        elif kind == "content_block_start":
            self._read_block(value["content_block"])
        elif kind == "content_block_delta":
            self._read_block(value["delta"])
        elif kind == "message_stop":
            self.finished = True
        elif kind in ("message_delta", "message"):
            self.model = string(value.get("model")) or self.model
            for block in value.get("content") or []:
                self._read_block(block)
            self._read_usage(value["usage"])

    def _read_block(self, block: Json) -> None:
        self.reply.text += string(block.get("text")) or ""
        if block.get("type") == "tool_use" and self.reply.call_id is None:
            self.reply.call_id = string(block.get("id")) or ""

    def _read_usage(self, usage: Json) -> None:
        keys = {
            "input": "input_tokens",
            "cache_read": "cache_read_input_tokens",
            "cache_write": "cache_creation_input_tokens",
        }
        prompt = {name: count(usage[key]) for name, key in keys.items() if count(usage.get(key)) is not None}
        if any(prompt.values()):  # some servers repeat these as zeroes at the end
            vars(self.usage).update(prompt)
        self.usage.output = count(usage.get("output_tokens", self.usage.output))


class Messages(EditableDialect):
    path = "/v1/messages"
    count_path: ClassVar[str] = "/v1/messages/count_tokens"
    reader = MessagesReader
    limit_keys = ("max_tokens",)

    def steadied(self, body: Json) -> Json:
        system = body.get("system")
        if isinstance(system, list) and system and system[0].get("text", "").startswith(_BILLING_BLOCK):
            return body | {"system": system[1:]}
        return body

    def read(self, body: Json) -> Prompt:
        messages = [neutral for message in body["messages"] for neutral in _neutral(message)]
        return self.prompt(body, text_and_media(body.get("system"))[0], messages)

    def write(self, body: Json, view: list[Message]) -> Json:
        # Our own results share a message. Our user turn has its own, as llama.cpp would put it before them.
        groups = groupby(view, lambda message: id(message.source.message) if message.source else message.role)
        return body | {"messages": [_wire(list(group)) for _, group in groups]}

    def as_chat(self, body: Json, view: list[Message]) -> Json:
        system = [Message("system", text_and_media(body["system"])[0])] if body.get("system") else []
        functions = [
            without(tool, ["input_schema"]) | {"parameters": tool.get("input_schema", {})}
            for tool in body.get("tools") or []
        ]
        chat: Json = {key: body[key] for key in ("model", "chat_template_kwargs") if key in body}
        chat["messages"] = [chat_message(message) for message in system + view]
        return (
            chat | {"tools": [{"type": "function", "function": function} for function in functions]}
            if functions
            else chat
        )

    def for_summary(self, body: Json, output_limit: int) -> Json:
        no_calls = {"tool_choice": {"type": "none"}} if body.get("tools") else {}
        return (
            without(body, ["stop_sequences", "output_format"]) | no_calls | {"max_tokens": output_limit, "stream": True}
        )

    def keep_alive(self, body: Json) -> bytes:
        return sse.encode({"type": "ping"}, "ping")

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def error_event(self, status: int, message: str) -> bytes:
        return sse.encode(self.error(status, message), "error")


def _neutral(message: Json) -> Iterator[Message]:
    role, content = message["role"], message["content"]
    if role not in ("user", "assistant", "system"):
        raise ValueError(role)
    if isinstance(content, str):
        yield Message(role, content, source=Part(message, content, 1))
        return
    results = [block for block in content if block["type"] == "tool_result"]
    rest = [block for block in content if block["type"] != "tool_result"]
    has_turn = bool(rest or not results)
    for block in results:
        text, source = text_and_media(block.get("content"))[0], Part(message, [block], len(results) + has_turn)
        yield Message("tool", text, call_id=block["tool_use_id"], media=_media(block.get("content")), source=source)
    if has_turn:
        uses = [block for block in rest if block["type"] == "tool_use"]
        calls = tuple(Call(use["id"], use["name"], json.dumps(use.get("input"), ensure_ascii=False)) for use in uses)
        reasoning = "".join(block.get("thinking", "") for block in rest)
        source = Part(message, rest, len(results) + 1)
        yield Message(role, text_and_media(rest)[0], calls, reasoning=reasoning, media=_media(rest), source=source)


def _media(content: Any) -> int:
    return sum(block.get("type") in ("image", "document") for block in content) if isinstance(content, list) else 0


def _wire(group: list[Message]) -> Json:
    first = group[0]
    original: Json = first.source.message if first.source else {"role": "user"}
    if first.source and first.source.of == len(group) and not any(message.edited for message in group):
        return original
    if first.role != "tool":
        return original | {"content": _content(first)}
    blocks = [[{"type": "text", "text": part}] if isinstance(part, str) else part for part in map(_content, group)]
    return original | {"content": [block for part in blocks for block in part]}


def _content(message: Message) -> Any:
    content = message.source.content if message.source else None
    if message.source and not message.edited:
        return content
    if message.role != "tool":
        return with_text(content, message.text)
    block = content[0] if content else {"type": "tool_result", "tool_use_id": message.call_id}
    return [block | {"content": with_text(block.get("content"), message.text)}]
