"""A reply in OpenAI Responses: reading the server's, and writing the agent's."""

import json
import secrets
import time

from ..watchdog.model import Reply
from ..watchdog.reply.problems import Prefix
from . import sse
from .reader import Reader
from .responses_items import is_a_call, message_item, reasoning_item, reply_in, text_part
from .values import Json, count, split_prompt, string
from .writer import Writer

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_ARGUMENTS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")


class ResponsesReader(Reader):
    def __init__(self, prefix: Prefix | None = None) -> None:
        super().__init__(prefix)
        self.call_items: list[Json] = []
        """The calls as the server wrote them, since they come in many types."""

    def _read(self, value: Json) -> None:
        kind = value.get("type")
        if kind == "response.output_text.delta":
            self._add(text=value.get("delta"))
        elif kind == "response.reasoning_text.delta":
            self._add(reasoning=value.get("delta"))
        elif kind == "response.output_item.added" and is_a_call(item := value["item"]):
            self._begin_call(item.get("id"), item.get("call_id"), item.get("name"))
        elif kind in _ARGUMENTS:
            # Some versions of llama-server give the item no id, and others only in its deltas.
            known = (
                value.get("item_id")
                if value.get("item_id") in self._call_numbers
                else next(reversed(self._call_numbers))
            )
            self._add_arguments(known, value.get("delta"))
        elif kind == "error":
            self.reply.error = json.dumps(value)
        elif kind in _ENDINGS or (kind is None and "output" in value):
            self.finished = True
            self._read_response(value.get("response", value))
        elif str(kind).endswith(".done"):
            self._end_a_part()

    def _read_response(self, response: Json) -> None:
        if response.get("error"):
            self.reply.error = json.dumps(response["error"])
        self.model, self.reply.id = string(response.get("model")), string(response.get("id"))
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            self.usage.input, self.usage.cache_read = split_prompt(usage.get("input_tokens"), cached)
            self.usage.output = count(usage.get("output_tokens"))
        if output := response.get("output"):
            whole = reply_in(output)
            self._add_whole(whole.reasoning, whole.text)
            for call in whole.calls[len(self.reply.calls) :]:
                self._begin_call(call.id, call.id, call.name)
                self._add_arguments(call.id, call.arguments)
            self.reply.calls = list(whole.calls)
            self.call_items = list(filter(is_a_call, output))
        self._end(by_itself=response.get("status") == "completed", short=response.get("status") == "incomplete")


class ResponsesWriter(Writer):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._id: str | None = None
        """The id of the response, once it has begun. The `openai` client refuses a stream in which that changes."""
        self._is_begun_by_us = False
        self._items: list[Json] = []
        self._open: dict[str, int] = {}
        """The index of each item that has not been announced as done, by its type."""
        self._reasoning = ""

    def saw(self, value: Json) -> None:
        kind = value.get("type")
        if isinstance(value.get("response"), dict):
            self._id = self._id or value["response"].get("id")
        elif kind == "response.output_item.added":
            self._open[value["item"]["type"]] = len(self._items)
            self._items.append(value["item"])
        elif kind == "response.output_item.done" and value["item"]["type"] in self._open:
            self._items[self._open.pop(value["item"]["type"])] = value["item"]
        elif kind == "response.reasoning_text.delta":
            self._reasoning += value["delta"]

    def adapted(self, event: bytes) -> bytes:
        value = sse.value_of(event) if self._is_begun_by_us else None
        if not value or not isinstance(value.get("response"), dict):
            return event
        if value.get("type") in ("response.created", "response.in_progress"):
            return b""
        return sse.encode(value | {"response": value["response"] | {"id": self._id}}, value.get("type"))

    def keep_alive(self) -> bytes:
        if not self._id and self._request.get("store") is not False:
            return sse.COMMENT  # the client may go on from this response, so it has to get the server's own id
        # codex counts only a real event as a sign of life.
        return sse.encode_by_type(self._begin() or [self._about_the_response("in_progress")])

    def write(self, reasoning: str, text: str) -> bytes:
        events = self._begin()
        if reasoning:
            if "reasoning" not in self._open:
                events.append(self._add(reasoning_item("") | {"content": []}))
            events.append({"type": "response.reasoning_text.delta", **self._place("reasoning"), "delta": reasoning})
            self.saw(events[-1])
        if text:
            if "message" not in self._open:
                events += self._finish_the_reasoning()
                events.append(self._add(message_item("") | {"content": []}))
                events.append({"type": "response.content_part.added", **self._place("message"), "part": text_part("")})
            events.append({"type": "response.output_text.delta", **self._place("message"), "delta": text})
        return sse.encode_by_type(events)

    def end(self, reply: Reply, last_try: Reader) -> bytes:
        events = self._begin() + self._finish_the_reasoning()
        if "message" in self._open:
            place = self._place("message")
            events.append({"type": "response.output_text.done", **place, "text": reply.text})
            events.append({"type": "response.content_part.done", **place, "part": text_part(reply.text)})
            events.append(self._finish(message_item(reply.text)))
        for item in _call_items(reply, last_try):
            is_a_function = item["type"] == "function_call"
            events.append(self._add(item | {"arguments": ""} if is_a_function else item))
            if is_a_function:
                place = self._place("function_call")
                events.append({"type": _ARGUMENTS[0], **place, "delta": item["arguments"]})
                events.append(
                    {"type": "response.function_call_arguments.done", **place, "arguments": item["arguments"]}
                )
            events.append(self._finish(item))
        response = self._ended(reply, last_try, self._items)
        return sse.encode_by_type([*events, {"type": f"response.{response['status']}", "response": response}])

    def whole(self, reply: Reply, last_try: Reader) -> Json:
        items = [reasoning_item(reply.reasoning)] if reply.reasoning else []
        items += [message_item(reply.text)] if reply.text else []
        items += _call_items(reply, last_try)
        return self._ended(reply, last_try, [{"id": _new_id(), "status": "completed"} | item for item in items])

    def _begin(self) -> list[Json]:
        if self._id:
            return []
        self._id = "resp_lcs"
        self._is_begun_by_us = True
        return [self._about_the_response("created")]

    def _about_the_response(self, happening: str) -> Json:
        return {"type": f"response.{happening}", "response": blank_response("in_progress", self._request, self._id)}

    def _place(self, kind: str) -> Json:
        index = self._open[kind]
        return {"item_id": self._items[index].get("id"), "output_index": index, "content_index": 0}

    def _add(self, item: Json) -> Json:
        item = {"id": _new_id()} | item | {"status": "in_progress"}
        event = {"type": "response.output_item.added", "output_index": len(self._items), "item": item}
        self.saw(event)
        return event

    def _finish(self, item: Json) -> Json:
        index = self._open[item["type"]]
        item = self._items[index] | item | {"status": "completed"}
        event = {"type": "response.output_item.done", "output_index": index, "item": item}
        self.saw(event)
        return event

    def _finish_the_reasoning(self) -> list[Json]:
        return [self._finish(reasoning_item(self._reasoning))] if "reasoning" in self._open else []

    def _ended(self, reply: Reply, last_try: Reader, output: list[Json]) -> Json:
        response = blank_response("incomplete" if reply.stopped_short else "completed", self._request, self._id)
        usage = last_try.usage
        counts = {
            "input_tokens": usage.prompt or 0,
            "input_tokens_details": {"cached_tokens": usage.cache_read or 0},
            "output_tokens": usage.output or 0,
            "total_tokens": usage.context or 0,
        }
        return response | {"output": output, "usage": counts}


def blank_response(status: str, request: Json, known_id: str | None = None) -> Json:
    head = {"id": known_id or "resp_lcs", "object": "response", "created_at": int(time.time())}
    return head | {"model": request.get("model", ""), "status": status, "output": []}


def _call_items(reply: Reply, last_try: Reader) -> list[Json]:
    return last_try.call_items if reply.calls and isinstance(last_try, ResponsesReader) else []


def _new_id() -> str:
    return f"item_{secrets.token_hex(8)}"
