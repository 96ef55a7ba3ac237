"""OpenAI Responses. One reply of the model's comes there as several items: reasoning, a message, and calls."""

from dataclasses import replace
from itertools import takewhile

from ..watchdog.messages import Message, Prompt
from ..watchdog.reply.problems import Prefix
from . import sse
from .base import Dialect
from .chat import chat_request
from .responses_items import message_item, reasoning_item, role_of, sources_of, to_neutral, to_wire
from .responses_reply import ResponsesReader, ResponsesWriter, blank_response
from .values import Json, string, text_in, without


class Responses(Dialect):
    path = "/responses"
    count_path = "/v1/responses/input_tokens"
    reader = ResponsesReader
    writer = ResponsesWriter
    limit_keys = ("max_output_tokens",)
    has_other_tool_types = True

    def read(self, body: Json) -> Prompt:
        messages = [to_neutral(source) for source in sources_of(_items(body)[len(_leading_items(body)) :])]
        prompt = self.prompt(body, _system_texts(body), messages)
        return replace(prompt, continues=string(body.get("previous_response_id")))

    def write(self, body: Json, view: list[Message]) -> Json:
        return body | {"input": _leading_items(body) + [item for message in view for item in to_wire(message)]}

    def with_system(self, body: Json, text: str) -> Json:
        leading = _leading_items(body)
        unknown = [item for item in leading if role_of(item) is None]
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

    def continuing(self, body: Json, prefix: Prefix) -> Json:
        begun = [reasoning_item(prefix.reasoning)] if prefix.reasoning else []
        if not prefix.is_thinking:
            begun.append(message_item(prefix.text))
        return body | {"input": [*_items(body), *begun]}

    def error_event(self, status: int, message: str) -> bytes:
        error = {"code": "invalid_prompt" if status < 500 else "server_error", "message": message}
        return sse.encode_by_type(
            [{"type": "response.failed", "response": blank_response("failed", {}) | {"error": error}}]
        )


def _items(body: Json) -> list[Json]:
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def _leading_items(body: Json) -> list[Json]:
    return list(takewhile(lambda item: role_of(item) in ("system", None), _items(body)))


def _system_texts(body: Json) -> list[str]:
    texts = [text_in(item["content"]) for item in _leading_items(body) if role_of(item)]
    return [body["instructions"], *texts] if body.get("instructions") else texts
