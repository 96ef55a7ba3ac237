"""OpenAI Responses, which we only meter."""

import json
from itertools import takewhile

from ..watchdog.messages import Call, Message, Prompt, Role
from .base import Dialect, Json, Reader, count, split_prompt, string, text_and_media

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(Reader):
    def _read(self, value: Json) -> None:
        self.finished |= value.get("type") in _ENDINGS
        response = value.get("response", value)
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            self.usage.input, self.usage.cache_read = split_prompt(usage.get("input_tokens"), cached)
            self.usage.output = count(usage.get("output_tokens"))
            self.model = string(response.get("model"))
            for message in filter(None, map(_neutral, response.get("output") or [])):
                self.reply.text += message.text
                self.reply.call_id = self.reply.call_id or next((call.id for call in message.calls), None)


class Responses(Dialect):
    path = "/responses"
    reader = ResponsesReader
    limit_keys = ("max_output_tokens",)

    def read(self, body: Json) -> Prompt:
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        messages = list(filter(None, map(_neutral, items)))
        leading = [message.text for message in takewhile(lambda message: message.role == "system", messages)]
        return self.prompt(body, "\n".join([body.get("instructions") or "", *leading]), messages[len(leading) :])


def _neutral(item: Json) -> Message | None:
    kind = item.get("type", "message")
    if kind == "message":
        role: Role = item["role"] if item["role"] in ("user", "assistant") else "system"
        return Message(role, text_and_media(item["content"])[0])
    if kind.endswith("_output"):
        return Message("tool", json.dumps(item.get("output")), call_id=item.get("call_id", ""))
    if kind.endswith("_call"):
        return Message(
            "assistant", calls=(Call(item.get("call_id", ""), str(item.get("name")), str(item.get("arguments"))),)
        )
    return None
