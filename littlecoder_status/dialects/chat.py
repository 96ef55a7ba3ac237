"""OpenAI chat completions."""

from itertools import takewhile

from ..watchdog.messages import Message, Prompt
from ..watchdog.reply.problems import Prefix
from .base import Dialect
from .chat_messages import ROLES, chat_message, to_neutral, to_wire
from .chat_reply import ChatReader, ChatWriter
from .values import Json, content_of, text_in, without

_SHAPES_THE_REPLY = ("response_format", "json_schema", "grammar", "stop", "n", "stream_options")


class ChatCompletions(Dialect):
    path = "/chat/completions"
    count_path = "/v1/chat/completions/input_tokens"
    reader = ChatReader
    writer = ChatWriter
    limit_keys = ("max_completion_tokens", "max_tokens")

    def read(self, body: Json) -> Prompt:
        leading = _system_prompt(body)
        system = [text_in(message.get("content")) for message in leading]
        return self.prompt(body, system, [to_neutral(message) for message in body["messages"][len(leading) :]])

    def write(self, body: Json, view: list[Message]) -> Json:
        return body | {"messages": _system_prompt(body) + [to_wire(message) for message in view]}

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

    def continuing(self, body: Json, prefix: Prefix) -> Json:
        begun = chat_message(Message("assistant", prefix.text, reasoning=prefix.reasoning))
        if not (prefix.text or prefix.is_thinking):
            begun["content"] = [{"type": "text", "text": ""}]
        return body | {"messages": [*body["messages"], begun]}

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


def _system_prompt(body: Json) -> list[Json]:
    return list(takewhile(lambda message: ROLES[message["role"]] == "system", body["messages"]))


def chat_request(body: Json, system: str, functions: list[Json], view: list[Message]) -> Json:
    """Convert a request of another API, without its media, as servers do before they apply their template."""
    chat: Json = {key: body[key] for key in ("model", "chat_template_kwargs") if key in body}
    messages = [Message("system", system), *view] if system else view
    chat["messages"] = [chat_message(message, with_media=False) for message in messages]
    if functions:
        chat["tools"] = [{"type": "function", "function": function} for function in functions]
    return chat
