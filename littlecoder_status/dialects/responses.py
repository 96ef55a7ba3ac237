"""OpenAI Responses. One reply of the model's comes there as several items: reasoning, a message, and calls."""

import json
import time
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from ..watchdog.messages import Call, Message, Prompt, Role
from . import sse
from .base import Dialect, Reader, SecondTry
from .chat import chat_request
from .values import Json, content_of, count, media_in, split_prompt, string, text_in, without

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


class Source(NamedTuple):
    """The items of a neutral message."""

    items: list[Json]
    unknown: list[Json]
    """Items of a type that we do not know, which follow them. They pass unchanged."""


class ResponsesReader(Reader):
    def _read(self, value: Json) -> None:
        kind = value.get("type")
        if kind == "response.output_text.delta":
            self.reply.text += string(value.get("delta")) or ""
        elif kind == "response.reasoning_text.delta":
            self.reply.reasoning += string(value.get("delta")) or ""
        elif kind == "response.output_item.added" and _is_a_call(value["item"]):
            self._begin_call(value.get("output_index"), value["item"].get("call_id"), value["item"].get("name"))
        elif kind == "error":
            self.reply.error = json.dumps(value)
        elif kind in _ENDINGS or kind is None:
            self.finished = True
            self._read_response(value.get("response", value))

    def _read_response(self, response: Json) -> None:
        if response.get("error"):
            self.reply.error = json.dumps(response["error"])
        self.model, self.reply.id = string(response.get("model")), string(response.get("id"))
        self.reply.stopped_short = response.get("status") == "incomplete"
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            self.usage.input, self.usage.cache_read = split_prompt(usage.get("input_tokens"), cached)
            self.usage.output = count(usage.get("output_tokens"))
        if response.get("output"):
            reply = _reply(response["output"])
            self.reply.text, self.reply.reasoning, self.reply.calls = reply.text, reply.reasoning, list(reply.calls)


class ResponsesSecondTry(SecondTry):
    """Its items are numbered on from those of the first reply, which are never announced as done.

    It takes the first reply's id, because the `openai` client refuses a stream in which that changes.
    """

    def __init__(self, relayed: list[Json]) -> None:
        self._identity = _identity(relayed[0])
        self._first_index = sum(event.get("type") == "response.output_item.added" for event in relayed)

    def _adapted(self, value: Json) -> Json | None:
        if value["type"] in ("response.created", "response.in_progress"):
            return None
        if "response" in value:
            return value | {"response": value["response"] | self._identity}
        return value | {"output_index": value["output_index"] + self._first_index} if "output_index" in value else value


class Responses(Dialect):
    path = "/responses"
    count_path = "/v1/responses/input_tokens"
    reader = ResponsesReader
    limit_keys = ("max_output_tokens",)
    has_other_tool_types = True

    def read(self, body: Json) -> Prompt:
        messages = [_neutral(source) for source in _sources(_items(body)[len(_leading_items(body)) :])]
        prompt = self.prompt(body, _system_texts(body), messages)
        return replace(prompt, continues=string(body.get("previous_response_id")))

    def write(self, body: Json, view: list[Message]) -> Json:
        return body | {"input": _leading_items(body) + [item for message in view for item in _wire(message)]}

    def with_system(self, body: Json, text: str) -> Json:
        leading = _leading_items(body)
        unknown = [item for item in leading if _role(item) is None]
        return body | {"instructions": text, "input": unknown + _items(body)[len(leading) :]}

    def as_chat(self, body: Json, view: list[Message]) -> Json:
        tools = [tool for tool in body.get("tools") or [] if tool.get("type") == "function"]
        functions = [{**without(tool, ["type"]), "strict": tool.get("strict", True)} for tool in tools]
        return chat_request(body, "\n".join(_system_texts(body)), functions, view)

    def for_summary(self, body: Json, output_limit: int) -> Json:
        no_calls = {"tool_choice": "none"} if body.get("tools") else {}
        return without(body, ["text"]) | no_calls | {"max_output_tokens": output_limit, "stream": True}

    def extras(self, body: Json, *, progress: bool, speed: bool = False) -> Json:
        return {"timings_per_token": True} if speed and body.get("stream") and "timings_per_token" not in body else {}

    def keep_alive(self, body: Json, first: Json | None) -> bytes:
        if not first and body.get("store") is not False:
            return sse.COMMENT  # the client may go on from this response, so it has to get the server's own id
        # codex counts only a real event as a sign of life.
        kind = "response.in_progress" if first else "response.created"
        response = _response(body, "in_progress") | _identity(first or {})
        return sse.encode_by_type([{"type": kind, "response": response}])

    def second_try(self, relayed: list[Json], note: str) -> SecondTry:
        return ResponsesSecondTry(relayed)

    def own_reply(self, body: Json, text: str) -> bytes:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"id": "msg_lcs", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
        place = {"output_index": 0, "content_index": 0, "item_id": "msg_lcs"}
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        response = _response(body, "completed") | {"output": [item], "usage": usage}
        events: list[Json] = [
            {"type": "response.created", "response": _response(body, "in_progress")},
            {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
            {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
            {"type": "response.output_text.delta", **place, "delta": text},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]
        return sse.encode_by_type(events)

    def error_event(self, status: int, message: str) -> bytes:
        error = {"code": "invalid_prompt" if status < 500 else "server_error", "message": message}
        return sse.encode_by_type([{"type": "response.failed", "response": _response({}, "failed") | {"error": error}}])


def _identity(event: Json) -> Json:
    response = event.get("response")
    return {"id": response["id"]} if isinstance(response, dict) and "id" in response else {}


def _response(body: Json, status: str) -> Json:
    head = {"id": "resp_lcs", "object": "response", "created_at": int(time.time()), "model": body.get("model", "")}
    return head | {"status": status, "output": []}


def _items(body: Json) -> list[Json]:
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def _role(item: Json) -> Role | None:
    """Return the item's role, or None if its type is unknown."""
    kind = item.get("type", "message")
    if kind == "message":
        return _ROLES[item["role"]]
    if kind == "reasoning" or _is_a_call(item):
        return "assistant"
    return "tool" if kind.endswith("_call_output") else None


def _is_a_call(item: Json) -> bool:
    """Return whether the agent runs this call. Those that the server runs itself have no `call_id`."""
    return str(item.get("type")).endswith("_call") and "call_id" in item


def _leading_items(body: Json) -> list[Json]:
    return list(takewhile(lambda item: _role(item) in ("system", None), _items(body)))


def _system_texts(body: Json) -> list[str]:
    texts = [text_in(item["content"]) for item in _leading_items(body) if _role(item)]
    return [body["instructions"], *texts] if body.get("instructions") else texts


def _sources(items: list[Json]) -> list[Source]:
    sources: list[Source] = []
    for item in items:
        role = _role(item)
        in_a_reply = bool(sources) and _role(sources[-1].items[0]) == "assistant"
        if in_a_reply and role in ("assistant", None):
            sources[-1].items.append(item)
        elif role is None:
            sources[-1].unknown.append(item)
        else:
            sources.append(Source([item], []))
    return sources


def _neutral(source: Source) -> Message:
    item = source.items[0]
    role = _role(item)
    if role == "assistant":
        return _reply(source.items, source)
    if role == "tool":
        output = item.get("output")
        is_content = isinstance(output, str) or (isinstance(output, list) and all("type" in part for part in output))
        content = output if is_content else json.dumps(output, ensure_ascii=False)
        call_id = str(item.get("call_id") or item["id"])
        return Message(role, text_in(content), call_id=call_id, media=media_in(content), source=source)
    return Message(role or "user", text_in(item["content"]), media=media_in(item["content"]), source=source)


def _reply(items: list[Json], source: Source | None = None) -> Message:
    texts, reasoning, calls = [], "", []
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            texts.append(text_in(item["content"]))
        elif kind == "reasoning":
            reasoning += text_in(item.get("content"))
        elif kind == "function_call":
            calls.append(Call(str(item["call_id"]), str(item["name"]), str(item.get("arguments", ""))))
        elif kind == "custom_tool_call":
            calls.append(Call(str(item["call_id"]), str(item["name"]), json.dumps({"input": item.get("input")})))
        elif _is_a_call(item):
            action = item.get("action") or without(item, ["type", "id", "call_id", "status"])
            calls.append(Call(str(item["call_id"]), kind.removesuffix("_call"), json.dumps(action, ensure_ascii=False)))
    return Message("assistant", "\n".join(texts), tuple(calls), reasoning=reasoning, source=source)


def _wire(message: Message) -> list[Json]:
    source: Source = message.source or Source([], [])
    if source.items and not message.edited:
        return source.items + source.unknown
    if message.role == "assistant":
        return _reply_items(message, source.items)
    key = "output" if message.role == "tool" else "content"
    blank: Json = {"type": "message", "role": message.role}
    if message.role == "tool":
        blank = {"type": "function_call_output", "call_id": message.call_id}
    item = source.items[0] if source.items else blank
    original = item.get(key) if isinstance(item.get(key), list) else None
    return [item | {key: content_of(message, original, "input_text")}, *source.unknown]


def _reply_items(reply: Message, original: list[Json]) -> list[Json]:
    """Return a reply's items. Unknown items stay, and so does reasoning that is encrypted or only a summary."""
    items: list[Json] = []
    before = _reply(original)
    reasoning_is_new = reply.reasoning != before.reasoning
    if reasoning_is_new and reply.reasoning:
        items.append(
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": reply.reasoning}]}
        )
    for item in original:
        is_reasoning = item.get("type") == "reasoning"
        is_replaced = is_reasoning and reasoning_is_new and text_in(item.get("content"))
        if _role(item) is None or (is_reasoning and not is_replaced):
            items.append(item)
    if reply.text == before.text:
        items += [item for item in original if item.get("type", "message") == "message"]
    elif reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    if not original:
        made = [{"call_id": call.id, "name": call.name, "arguments": call.arguments} for call in reply.calls]
        return items + [{"type": "function_call"} | call for call in made]
    for item, call in zip(filter(_is_a_call, original), reply.calls, strict=True):
        if item["type"] == "function_call":
            items.append(item | {"arguments": call.arguments})
        elif item["type"] == "custom_tool_call":
            # The API wants a string even where the input is hidden, and a model would imitate any words of ours there.
            items.append(item | {"input": string(call.parsed().get("input")) or ""})
        else:
            items.append(item)  # its fields are the server's to check, so it stays whole
    return items
