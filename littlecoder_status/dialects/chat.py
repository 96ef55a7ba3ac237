"""OpenAI chat completions."""

import json
import time

from ..watchdog.messages import Call, Message, Prompt, Role
from ..watchdog.meter import Progress
from . import sse
from .base import EditableDialect, Json, Reader, count, split_prompt, string, text_and_media, with_text, without

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_SHAPES_THE_REPLY = ("response_format", "json_schema", "grammar", "stop", "n", "stream_options")


class ChatReader(Reader):
    def _read(self, value: Json) -> str | None:
        self.model = string(value.get("model")) or self.model
        if timings := value.get("timings"):
            self._read_timings(timings)
        if usage := value.get("usage"):
            self._read_usage(usage)
        choices = value.get("choices") or []
        part = (choices[0].get("delta") or choices[0].get("message") or {}) if choices else {}
        self.reply.text += string(part.get("content")) or ""
        if part.get("tool_calls") and self.reply.call_id is None:
            self.reply.call_id = string(part["tool_calls"][0].get("id")) or ""
        if progress := value.get("prompt_progress"):
            done, total, cached, ms = (
                count(progress.get(key)) or 0 for key in ("processed", "total", "cache", "time_ms")
            )
            self.progress = Progress(max(done - cached, 0), total - cached, ms / 1000)
            return "return_progress"
        self.progress = None
        return "stream_options" if usage and not choices else None

    def _read_timings(self, timings: Json) -> None:
        if isinstance(milliseconds := timings.get("prompt_ms"), int | float) and 0 <= milliseconds < 2**40:
            self.usage.prompt_ms = milliseconds
        if (fresh := count(timings.get("prompt_n"))) is not None:
            self.usage.input, self.usage.cache_read = fresh, count(timings.get("cache_n"))
            self.usage.output = count(timings.get("predicted_n"))

    def _read_usage(self, usage: Json) -> None:
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens", self.usage.cache_read)
        if count(usage.get("prompt_tokens")) is not None:
            self.usage.input, self.usage.cache_read = split_prompt(usage["prompt_tokens"], cached)
            self.usage.output = count(usage.get("completion_tokens"))


class ChatCompletions(EditableDialect):
    path = "/chat/completions"
    reader = ChatReader
    limit_keys = ("max_completion_tokens", "max_tokens")

    def read(self, body: Json) -> Prompt:
        leading = _system_prompt(body)
        system = "\n".join(text_and_media(message.get("content"))[0] for message in leading)
        return self.prompt(body, system, [_neutral(message) for message in body["messages"][len(leading) :]])

    def write(self, body: Json, view: list[Message]) -> Json:
        return body | {"messages": _system_prompt(body) + [_wire(message) for message in view]}

    def as_chat(self, body: Json, view: list[Message]) -> Json:
        return self.write(body, view)

    def for_summary(self, body: Json, output_limit: int) -> Json:
        limit = {key: output_limit for key in self.limit_keys if key in body} or {"max_tokens": output_limit}
        no_calls = {"tool_choice": "none"} if body.get("tools") else {}
        return without(body, _SHAPES_THE_REPLY) | limit | no_calls | {"stream": True}

    def keep_alive(self, body: Json) -> bytes:
        # An empty delta, since qwen-code does not count a comment as a sign of life.
        head = {"id": "chatcmpl-lcs", "object": "chat.completion.chunk", "created": int(time.time())}
        choice = {"index": 0, "delta": {}, "finish_reason": None}
        return sse.encode(head | {"model": body.get("model", ""), "choices": [choice]})

    def extras(self, body: Json, *, usage: bool, progress: bool) -> Json:
        extras: Json = {}
        options = body.get("stream_options") or {}
        if usage and not options.get("include_usage"):
            extras["stream_options"] = options | {"include_usage": True}
        if progress and not body.get("return_progress"):
            extras["return_progress"] = True
        return extras if body.get("stream") else {}


def _system_prompt(body: Json) -> list[Json]:
    messages: list[Json] = body["messages"]
    return messages[: next((i for i, m in enumerate(messages) if _ROLES[m["role"]] != "system"), len(messages))]


def _neutral(message: Json) -> Message:
    text, media = text_and_media(message.get("content"))
    role = _ROLES[message["role"]]
    if role != "assistant":
        return Message(role, text, call_id=message.get("tool_call_id") or "", media=media, source=message)
    calls = tuple(map(_call, message.get("tool_calls") or ()))
    reasoning = string(message.get("reasoning_content") or message.get("reasoning")) or ""
    return Message(role, text, calls, reasoning=reasoning, media=media, source=message)


def _call(call: Json) -> Call:
    arguments = call["function"].get("arguments", "")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return Call(call.get("id") or "", call["function"]["name"], text)


def _wire(message: Message) -> Json:
    source: Json | None = message.source
    if source is None:
        return chat_message(message)
    return source | {"content": with_text(source.get("content"), message.text)} if message.edited else source


def chat_message(message: Message) -> Json:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in message.calls
    ]
    optional = {"tool_calls": calls, "reasoning_content": message.reasoning, "tool_call_id": message.call_id}
    return {"role": message.role, "content": message.text} | {key: value for key, value in optional.items() if value}
