"""The items of OpenAI Responses, to and from neutral messages."""

import json
from typing import NamedTuple

from ..watchdog.messages import Call, Message, Role
from .values import Json, content_of, media_in, string, text_in, without

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


class Source(NamedTuple):
    """The items of a neutral message."""

    items: list[Json]
    unknown: list[Json]
    """Items of a type that we do not know, which follow them. They pass unchanged."""


def role_of(item: Json) -> Role | None:
    """Return the item's role, or None if its type is unknown."""
    kind = item.get("type", "message")
    if kind == "message":
        return _ROLES[item["role"]]
    if kind == "reasoning" or is_a_call(item):
        return "assistant"
    return "tool" if kind.endswith("_call_output") else None


def is_a_call(item: Json) -> bool:
    """Return whether the agent runs this call. Those that the server runs itself have no `call_id`."""
    return str(item.get("type")).endswith("_call") and "call_id" in item


def sources_of(items: list[Json]) -> list[Source]:
    sources: list[Source] = []
    for item in items:
        role = role_of(item)
        in_a_reply = bool(sources) and role_of(sources[-1].items[0]) == "assistant"
        if in_a_reply and role in ("assistant", None):
            sources[-1].items.append(item)
        elif role is None:
            sources[-1].unknown.append(item)
        else:
            sources.append(Source([item], []))
    return sources


def to_neutral(source: Source) -> Message:
    item = source.items[0]
    role = role_of(item)
    if role == "assistant":
        return reply_in(source.items, source)
    if role == "tool":
        output = item.get("output")
        is_content = isinstance(output, str) or (isinstance(output, list) and all("type" in part for part in output))
        content = output if is_content else json.dumps(output, ensure_ascii=False)
        call_id = str(item.get("call_id") or item["id"])
        return Message(role, text_in(content), call_id=call_id, media=media_in(content), source=source)
    return Message(role or "user", text_in(item["content"]), media=media_in(item["content"]), source=source)


def reply_in(items: list[Json], source: Source | None = None) -> Message:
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
        elif is_a_call(item):
            action = item.get("action") or without(item, ["type", "id", "call_id", "status"])
            calls.append(Call(str(item["call_id"]), kind.removesuffix("_call"), json.dumps(action, ensure_ascii=False)))
    return Message("assistant", "\n".join(texts), tuple(calls), reasoning=reasoning, source=source)


def to_wire(message: Message) -> list[Json]:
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
    before = reply_in(original)
    reasoning_is_new = reply.reasoning != before.reasoning
    if reasoning_is_new and reply.reasoning:
        items.append(reasoning_item(reply.reasoning))
    for item in original:
        is_reasoning = item.get("type") == "reasoning"
        is_replaced = is_reasoning and reasoning_is_new and text_in(item.get("content"))
        if role_of(item) is None or (is_reasoning and not is_replaced):
            items.append(item)
    if reply.text == before.text:
        items += [item for item in original if item.get("type", "message") == "message"]
    elif reply.text:
        items.append(message_item(reply.text))
    if not original:
        made = [{"call_id": call.id, "name": call.name, "arguments": call.arguments} for call in reply.calls]
        return items + [{"type": "function_call"} | call for call in made]
    for item, call in zip(filter(is_a_call, original), reply.calls, strict=True):
        if item["type"] == "function_call":
            items.append(item | {"arguments": call.arguments})
        elif item["type"] == "custom_tool_call":
            # The API wants a string, even where an earlier release removed the input.
            items.append(item | {"input": string(call.parsed().get("input")) or ""})
        else:
            items.append(item)  # its fields are the server's to check, so it stays whole
    return items


def reasoning_item(text: str) -> Json:
    return {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": text}]}


def message_item(text: str) -> Json:
    return {"type": "message", "role": "assistant", "content": [text_part(text)]}


def text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
