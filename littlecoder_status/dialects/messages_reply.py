"""A reply in Anthropic Messages: reading the server's, and writing the agent's."""

import json

from ..watchdog.messages import Call
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from . import sse
from .reader import Reader
from .values import Json, count, string, without
from .writer import Writer


class MessagesReader(Reader):
    def _read(self, value: Json) -> None:
        kind = value.get("type")
        if kind == "message_start":
            self.model = string(value["message"].get("model"))
            self._read_usage(without(value["message"]["usage"], ["output_tokens"]))  # that one is a placeholder
        elif kind == "content_block_start":
            self._read_block(value.get("index"), value["content_block"])
        elif kind == "content_block_delta":
            self._read_block(value.get("index"), value["delta"])
        elif kind in ("content_block_stop", "message_stop"):
            self.finished = kind == "message_stop"
            self._end_a_part()
        elif kind in ("message_delta", "message"):
            self.model = string(value.get("model")) or self.model
            self._read_content(value.get("content") or [])
            reason = value.get("delta", value).get("stop_reason")
            self._end(by_itself=reason == "end_turn", short=reason in ("max_tokens", "model_context_window_exceeded"))
            self._read_usage(value["usage"])

    def _read_content(self, blocks: list[Json]) -> None:
        reasoning, text = ("".join(string(block.get(key)) or "" for block in blocks) for key in ("thinking", "text"))
        self._add_whole(reasoning, text)
        for index, block in enumerate(blocks):
            if block.get("type") == "tool_use":
                self._read_block(index, block)

    def _read_block(self, index: object, block: Json) -> None:
        self._add(block.get("thinking"), block.get("text"))
        if block.get("type") == "tool_use":
            self._begin_call(index, block.get("id"), block.get("name"))
            self._add_arguments(index, json.dumps(block["input"], ensure_ascii=False) if block.get("input") else "")
        elif block.get("type") == "input_json_delta":
            self._add_arguments(index, block.get("partial_json"))
        elif block.get("type") == "signature_delta":
            self._end_a_part()

    def _read_usage(self, usage: Json) -> None:
        fresh, read, written = (
            count(usage.get(f"{kind}input_tokens")) for kind in ("", "cache_read_", "cache_creation_")
        )
        if fresh or read or written:  # some servers repeat these as zeroes at the end
            self.usage.input = self.usage.input if fresh is None else fresh
            self.usage.cache_read = self.usage.cache_read if read is None else read
            self.usage.cache_write = self.usage.cache_write if written is None else written
        self.usage.output = count(usage.get("output_tokens", self.usage.output))


class MessagesWriter(Writer):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._has_begun = False
        self._next_index = 0
        self._open_blocks: dict[int, str] = {}
        """The type of each block that has not been stopped, by its index."""

    def saw(self, value: Json) -> None:
        if value.get("type") == "message_start":
            self._has_begun = True
        elif value.get("type") == "content_block_start":
            self._open_blocks[value["index"]] = value["content_block"]["type"]
            self._next_index = value["index"] + 1
        elif value.get("type") == "content_block_stop":
            self._open_blocks.pop(value["index"], None)

    def keep_alive(self) -> bytes:
        return sse.encode({"type": "ping"}, "ping")

    def write(self, reasoning: str, text: str) -> bytes:
        events = self._begin()
        for kind, added in (("thinking", reasoning), ("text", text)):
            if not added:
                continue
            if self._open_blocks.get(self._next_index - 1) != kind:
                events += self._start_block({"type": kind, kind: ""})
            events.append(self._delta(self._next_index - 1, {"type": f"{kind}_delta", kind: added}))
        return sse.encode_by_type(events)

    def end(self, reply: Reply, last_try: Reader) -> bytes:
        events = self._begin()
        for call in reply.calls:
            events += self._start_block(_tool_use(call) | {"input": {}})
            events.append(
                self._delta(self._next_index - 1, {"type": "input_json_delta", "partial_json": call.arguments})
            )
        ending = {"stop_reason": _stop_reason(reply), "stop_sequence": None}
        events += self._stop_blocks()
        events.append({"type": "message_delta", "delta": ending, "usage": _usage(last_try.usage)})
        return sse.encode_by_type([*events, {"type": "message_stop"}])

    def whole(self, reply: Reply, last_try: Reader) -> Json:
        content: list[Json] = []
        if reply.reasoning:
            content.append({"type": "thinking", "thinking": reply.reasoning, "signature": ""})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += map(_tool_use, reply.calls)
        return self._message(last_try.usage) | {"content": content, "stop_reason": _stop_reason(reply)}

    def _message(self, usage: Usage) -> Json:
        head = {"id": "msg_lcs", "type": "message", "role": "assistant", "model": self._request.get("model", "")}
        return head | {"content": [], "usage": _usage(usage)}

    def _begin(self) -> list[Json]:
        had_begun, self._has_begun = self._has_begun, True
        return [] if had_begun else [{"type": "message_start", "message": self._message(Usage())}]

    def _start_block(self, block: Json) -> list[Json]:
        events = self._stop_blocks()
        events.append({"type": "content_block_start", "index": self._next_index, "content_block": block})
        self.saw(events[-1])
        return events

    def _stop_blocks(self) -> list[Json]:
        events = []
        for index, kind in self._open_blocks.items():
            if kind == "thinking":
                events.append(self._delta(index, {"type": "signature_delta", "signature": ""}))
            events.append({"type": "content_block_stop", "index": index})
        self._open_blocks = {}
        return events

    def _delta(self, index: int, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": index, "delta": delta}


def _tool_use(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed() if call.arguments else {}}


def _stop_reason(reply: Reply) -> str:
    if reply.stopped_short:
        return "max_tokens"
    return "tool_use" if reply.calls else "end_turn"


def _usage(usage: Usage) -> Json:
    counts = {"input_tokens": usage.input or 0, "output_tokens": usage.output or 0}
    return counts if usage.cache_read is None else counts | {"cache_read_input_tokens": usage.cache_read}
