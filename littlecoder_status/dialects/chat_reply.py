"""A reply in OpenAI chat completions: reading the server's, and writing the agent's."""

import secrets
import time

from ..watchdog.meter import Progress, Usage
from ..watchdog.model import Reply
from . import sse
from .chat_messages import REASONING_TEXTS, chat_message, reasoning_in
from .reader import Reader
from .values import MALFORMED, Json, count, split_prompt, string, without
from .writer import Writer

_TOKENS_AFTER_A_CHECKPOINT = 4


class ChatReader(Reader):
    def _read(self, value: Json) -> None:
        self.model = string(value.get("model")) or self.model
        if usage := value.get("usage"):
            self._read_usage(usage)
        choices = value.get("choices") or []
        if choices:
            self._read_choice(choices[0])
        self.progress = _progress(value["prompt_progress"]) if value.get("prompt_progress") else None
        if self.progress:
            self._look_for_a_checkpoint(self.progress)
            self.option_behind_the_event = "return_progress"
        elif usage and not choices:
            self.option_behind_the_event = "stream_options"

    def _look_for_a_checkpoint(self, progress: Progress) -> None:
        if progress.done > 0 and progress.total - progress.done == _TOKENS_AFTER_A_CHECKPOINT:
            self.made_a_checkpoint = True
        elif progress.done == progress.total > 4 * _TOKENS_AFTER_A_CHECKPOINT and not self.made_a_checkpoint:
            self.made_a_checkpoint = False

    def _read_choice(self, choice: Json) -> None:
        if delta := choice.get("delta"):
            self._add(reasoning_in(delta), delta.get("content"))
            for call in delta.get("tool_calls") or ():
                self._read_call(call, call.get("index"))
        elif message := choice.get("message"):
            self._add_whole(reasoning_in(message), string(message.get("content")) or "")
            for position, call in enumerate(message.get("tool_calls") or ()):
                self._read_call(call, position)
        if reason := choice.get("finish_reason"):
            self._end(by_itself=reason == "stop", short=reason == "length")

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


class ChatWriter(Writer):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": request.get("model", ""),
        }
        self._has_begun = False
        self._is_begun_by_us = False
        self._reasoning_key = "reasoning_content"

    def saw(self, value: Json) -> None:
        if not self._has_begun:
            self._has_begun = True
            self._head |= {key: value[key] for key in self._head if key in value}
        for choice in value.get("choices") or ():
            delta = choice.get("delta") or {}
            self._reasoning_key = next((key for key in REASONING_TEXTS if delta.get(key)), self._reasoning_key)

    def adapted(self, event: bytes) -> bytes:
        value = sse.value_of(event) if self._is_begun_by_us else None
        if not value:
            return event
        try:  # clients add up the deltas, and would make "assistantassistant" of the role
            choices = [choice | {"delta": without(choice["delta"], ["role"])} for choice in value["choices"]]
        except MALFORMED:
            return event
        return sse.encode(value | {"choices": choices, "id": self._head["id"]})

    def keep_alive(self) -> bytes:
        return self._chunk({})  # a delta, since qwen-code does not count a comment as a sign of life

    def write(self, reasoning: str, text: str) -> bytes:
        deltas = [{self._reasoning_key: reasoning}] * bool(reasoning) + [{"content": text}] * bool(text)
        return b"".join(map(self._chunk, deltas))

    def end(self, reply: Reply, last_try: Reader) -> bytes:
        calls = enumerate(chat_message(reply.as_message()).get("tool_calls", []))
        events = [self._chunk({"tool_calls": [{"index": index} | call]}) for index, call in calls]
        events.append(self._chunk({}, _finish_reason(reply)))
        if (self._request.get("stream_options") or {}).get("include_usage") and (usage := _usage(last_try.usage)):
            events.append(sse.encode(self._head | {"object": "chat.completion.chunk", "choices": []} | usage))
        return b"".join(events) + b"data: [DONE]\n\n"

    def whole(self, reply: Reply, last_try: Reader) -> Json:
        choice = {"index": 0, "message": chat_message(reply.as_message()), "finish_reason": _finish_reason(reply)}
        return self._head | {"object": "chat.completion", "choices": [choice]} | _usage(last_try.usage)

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        if not self._has_begun:  # clients take the role from the first
            self._has_begun = self._is_begun_by_us = True
            delta = {"role": "assistant", "content": None} | delta
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return sse.encode(self._head | {"object": "chat.completion.chunk", "choices": [choice]})


def _finish_reason(reply: Reply) -> str:
    if reply.stopped_short:
        return "length"
    return "tool_calls" if reply.calls else "stop"


def _usage(usage: Usage) -> Json:
    if usage.prompt is None:
        return {}
    counts: Json = {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.output or 0,
        "total_tokens": usage.context,
    }
    if usage.cache_read is not None:
        counts["prompt_tokens_details"] = {"cached_tokens": usage.cache_read}
    return {"usage": counts}
