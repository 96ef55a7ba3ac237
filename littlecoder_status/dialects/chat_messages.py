"""A message of OpenAI chat completions, to and from its neutral form."""

import json

from ..watchdog.messages import Call, Message, Role
from .values import Json, content_of, media_in, string, text_in, without

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
REASONING_TEXTS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
# OpenRouter and LiteLLM give reasoning as a list of parts. Each list has its own key for a part's text.
_REASONING_LISTS = {"reasoning_details": "text", "thinking_blocks": "thinking"}


def reasoning_in(message: Json) -> str:
    """Return the reasoning. Where several fields have it, they are copies of each other."""
    texts = [string(message.get(key)) for key in REASONING_TEXTS]
    texts += ["".join(part[text] for part in _readable_parts(message, key)) for key, text in _REASONING_LISTS.items()]
    return next(filter(None, texts), "")


def _readable_parts(message: Json, key: str) -> list[Json]:
    parts = message.get(key)
    if not isinstance(parts, list):
        return []
    return [part for part in parts if isinstance(part, dict) and string(part.get(_REASONING_LISTS[key]))]


def _with_reasoning(message: Json, reasoning: str) -> Json:
    """Change every copy of the reasoning. Parts that are encrypted, or only a summary, stay as they are."""
    if reasoning == reasoning_in(message):
        return message
    changed: Json = {key: reasoning for key in REASONING_TEXTS if string(message.get(key))}
    for key, text in _REASONING_LISTS.items():
        if readable := _readable_parts(message, key):
            ours = [readable[0] | {text: reasoning}] if reasoning else []
            changed[key] = ours + [part for part in message[key] if part not in readable]
    # gpt-oss's template renders even an empty `thinking`, but some servers require `reasoning_content` on every reply.
    emptied = [key for key, value in changed.items() if not value and key != "reasoning_content"]
    return without(message | changed, emptied)


def to_neutral(message: Json) -> Message:
    role, content = ROLES[message["role"]], message.get("content")
    if role != "assistant":
        call_id = string(message.get("tool_call_id")) or ""
        return Message(role, text_in(content), call_id=call_id, media=media_in(content), source=message)
    calls = tuple(map(_call, message.get("tool_calls") or ()))
    if message.get("function_call"):  # the older form of a call
        calls = (_call({"function": message["function_call"]}),)
    return Message(
        role, text_in(content), calls, reasoning=reasoning_in(message), media=media_in(content), source=message
    )


def _call(call: Json) -> Call:
    arguments = call["function"].get("arguments", "")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return Call(string(call.get("id")) or "", str(call["function"]["name"]), text)


def to_wire(message: Message) -> Json:
    source: Json | None = message.source
    if source is None:
        return chat_message(message)
    if not message.edited:
        return source
    written = source | {"content": content_of(message, source.get("content"))}
    if message.role == "assistant":
        written = _with_reasoning(written, message.reasoning)
    if source.get("tool_calls"):
        written["tool_calls"] = [
            original | {"function": original["function"] | {"arguments": call.arguments}}
            for original, call in zip(source["tool_calls"], message.calls, strict=True)
        ]
    return written


def chat_message(message: Message, *, with_media: bool = True) -> Json:
    written: Json = {"role": message.role, "content": content_of(message) if with_media else message.text}
    if message.calls:
        written["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.reasoning:
        written["reasoning_content"] = message.reasoning
    if message.call_id:
        written["tool_call_id"] = message.call_id
    return written
