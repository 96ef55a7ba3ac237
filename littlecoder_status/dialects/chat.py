"""OpenAI chat completions."""

import json
import secrets
import time
from itertools import takewhile

from ..watchdog.messages import Call, Message, Prompt, Role
from ..watchdog.meter import Progress
from . import sse
from .base import Dialect, Reader, SecondTry
from .values import Json, content_of, count, media_in, split_prompt, string, text_in, without

_TOKENS_AFTER_A_CHECKPOINT = 4
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_SHAPES_THE_REPLY = ("response_format", "json_schema", "grammar", "stop", "n", "stream_options")
_REASONING_TEXTS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
# OpenRouter and LiteLLM give reasoning as a list of parts. Each list has its own key for a part's text.
_REASONING_LISTS = {"reasoning_details": "text", "thinking_blocks": "thinking"}


class ChatReader(Reader):
    def _read(self, value: Json) -> str | None:
        self.model = string(value.get("model")) or self.model
        if usage := value.get("usage"):
            self._read_usage(usage)
        choices = value.get("choices") or []
        if choices:
            self._read_choice(choices[0])
        self.progress = _progress(value["prompt_progress"]) if value.get("prompt_progress") else None
        if self.progress:
            self._look_for_a_checkpoint(self.progress)
            return "return_progress"
        return "stream_options" if usage and not choices else None

    def _look_for_a_checkpoint(self, progress: Progress) -> None:
        if progress.done > 0 and progress.total - progress.done == _TOKENS_AFTER_A_CHECKPOINT:
            self.made_a_checkpoint = True
        elif progress.done == progress.total > 4 * _TOKENS_AFTER_A_CHECKPOINT and not self.made_a_checkpoint:
            self.made_a_checkpoint = False

    def _read_choice(self, choice: Json) -> None:
        part = choice.get("delta") or choice.get("message") or {}
        self.reply.text += string(part.get("content")) or ""
        self.reply.reasoning += _reasoning(part)
        self.reply.stopped_short |= choice.get("finish_reason") == "length"
        for position, call in enumerate(part.get("tool_calls") or ()):
            self._read_call(call, position if "message" in choice else call.get("index"))

    def _read_call(self, delta: Json, index: object) -> None:
        """Add a delta to its call. Some servers repeat the name in each, and some give all calls one index or none."""
        function = delta.get("function") or {}
        known = self.reply.calls[self._call_numbers[index]] if index in self._call_numbers else None
        if known is None:
            is_new = True
        elif delta.get("id") and known.id:
            is_new = delta["id"] != known.id
        else:
            is_new = index is None and bool(function.get("name"))
        if is_new:
            self._begin_call(index, delta.get("id"), function.get("name"))
        self._add_arguments(index, function.get("arguments"))

    def _read_usage(self, usage: Json) -> None:
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens", self.usage.cache_read)
        if count(usage.get("prompt_tokens")) is not None:
            self.usage.input, self.usage.cache_read = split_prompt(usage["prompt_tokens"], cached)
            self.usage.output = count(usage.get("completion_tokens"))


def _progress(reported: Json) -> Progress:
    done, total, cached, milliseconds = (
        count(reported.get(key)) or 0 for key in ("processed", "total", "cache", "time_ms")
    )
    return Progress(max(done - cached, 0), total - cached, milliseconds / 1000)


class ChatSecondTry(SecondTry):
    def __init__(self, first: Json) -> None:
        self._id = first.get("id")

    def _adapted(self, value: Json) -> Json:
        # Clients add up the deltas, and would make "assistantassistant" of the role.
        choices = [choice | {"delta": without(choice["delta"], ["role"])} for choice in value["choices"]]
        return value | {"choices": choices, "id": self._id}


class ChatCompletions(Dialect):
    path = "/chat/completions"
    count_path = "/v1/chat/completions/input_tokens"
    reader = ChatReader
    limit_keys = ("max_completion_tokens", "max_tokens")

    def read(self, body: Json) -> Prompt:
        leading = _system_prompt(body)
        system = [text_in(message.get("content")) for message in leading]
        return self.prompt(body, system, [_neutral(message) for message in body["messages"][len(leading) :]])

    def write(self, body: Json, view: list[Message]) -> Json:
        return body | {"messages": _system_prompt(body) + [_wire(message) for message in view]}

    def with_system(self, body: Json, text: str) -> Json:
        leading = _system_prompt(body)
        system = leading[0] | {"content": content_of(Message("system", text), leading[0].get("content"))}
        return body | {"messages": [system, *body["messages"][len(leading) :]]}

    def as_chat(self, body: Json, view: list[Message]) -> Json:
        return self.write(body, view)

    def for_summary(self, body: Json, output_limit: int) -> Json:
        # Ollama reads only max_tokens, whichever key the agent uses.
        limit = {key: output_limit for key in self.limit_keys if key in body} | {"max_tokens": output_limit}
        no_calls = {"tool_choice": "none"} if body.get("tools") else {}
        return without(body, _SHAPES_THE_REPLY) | limit | no_calls | {"stream": True}

    def keep_alive(self, body: Json, first: Json | None) -> bytes:
        # A delta, since qwen-code does not count a comment as a sign of life. Clients take the role from the first.
        return _chunk(first, {}) if first else _chunk(_new_stream(body), {"role": "assistant", "content": None})

    def second_try(self, relayed: list[Json], note: str) -> SecondTry:
        second = ChatSecondTry(relayed[0])
        if note:
            second.closing_events = _chunk(relayed[0], {"content": f"\n\n{note}\n\n"})
        return second

    def own_reply(self, body: Json, text: str) -> bytes:
        stream = _new_stream(body)
        return _chunk(stream, {"role": "assistant", "content": text}) + _chunk(stream, {}, "stop") + b"data: [DONE]\n\n"

    def extras(self, body: Json, *, progress: bool, speed: bool = False) -> Json:
        extras: Json = {}
        options = body.get("stream_options") or {}
        if not options.get("include_usage"):
            extras["stream_options"] = options | {"include_usage": True}
        if progress and not body.get("return_progress"):
            extras["return_progress"] = True
        if speed and "timings_per_token" not in body:
            extras["timings_per_token"] = True
        return extras if body.get("stream") else {}


def _new_stream(body: Json) -> Json:
    return {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": body.get("model", "")}


def _chunk(stream: Json, delta: Json, finish_reason: str | None = None) -> bytes:
    """Return one event. `stream` has the fields that all the events of a stream share."""
    head = {key: stream.get(key) for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    return sse.encode(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _system_prompt(body: Json) -> list[Json]:
    return list(takewhile(lambda message: _ROLES[message["role"]] == "system", body["messages"]))


def _reasoning(message: Json) -> str:
    """Return the reasoning. Where several fields have it, they are copies of each other."""
    texts = [string(message.get(key)) for key in _REASONING_TEXTS]
    texts += ["".join(part[text] for part in _readable_parts(message, key)) for key, text in _REASONING_LISTS.items()]
    return next(filter(None, texts), "")


def _readable_parts(message: Json, key: str) -> list[Json]:
    parts = message.get(key)
    if not isinstance(parts, list):
        return []
    return [part for part in parts if isinstance(part, dict) and string(part.get(_REASONING_LISTS[key]))]


def _with_reasoning(message: Json, reasoning: str) -> Json:
    """Change every copy of the reasoning. Parts that are encrypted, or only a summary, stay as they are."""
    if reasoning == _reasoning(message):
        return message
    changed: Json = {key: reasoning for key in _REASONING_TEXTS if string(message.get(key))}
    for key, text in _REASONING_LISTS.items():
        if readable := _readable_parts(message, key):
            ours = [readable[0] | {text: reasoning}] if reasoning else []
            changed[key] = ours + [part for part in message[key] if part not in readable]
    # gpt-oss's template renders even an empty `thinking`, but some servers require `reasoning_content` on every reply.
    emptied = [key for key, value in changed.items() if not value and key != "reasoning_content"]
    return without(message | changed, emptied)


def _neutral(message: Json) -> Message:
    role, content = _ROLES[message["role"]], message.get("content")
    if role != "assistant":
        call_id = string(message.get("tool_call_id")) or ""
        return Message(role, text_in(content), call_id=call_id, media=media_in(content), source=message)
    calls = tuple(map(_call, message.get("tool_calls") or ()))
    if message.get("function_call"):  # the older form of a call
        calls = (_call({"function": message["function_call"]}),)
    return Message(
        role, text_in(content), calls, reasoning=_reasoning(message), media=media_in(content), source=message
    )


def _call(call: Json) -> Call:
    arguments = call["function"].get("arguments", "")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return Call(string(call.get("id")) or "", str(call["function"]["name"]), text)


def _wire(message: Message) -> Json:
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


def chat_request(body: Json, system: str, functions: list[Json], view: list[Message]) -> Json:
    """Convert a request of another API, without its media, as servers do before they apply their template."""
    chat: Json = {key: body[key] for key in ("model", "chat_template_kwargs") if key in body}
    messages = [Message("system", system), *view] if system else view
    chat["messages"] = [chat_message(message, with_media=False) for message in messages]
    if functions:
        chat["tools"] = [{"type": "function", "function": function} for function in functions]
    return chat
