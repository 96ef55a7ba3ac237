"""Each API as llama-server speaks it, written apart from the product's dialects so that it checks them."""

import json
from dataclasses import dataclass, field


@dataclass
class Say:
    """A scripted reply. A call is (id, name, arguments)."""

    text: str = ""
    calls: list = field(default_factory=list)
    thought: str = ""

    @property
    def tokens(self):
        return len(f"{self.text}{self.thought}{self.calls}") // 4 + 1


def event(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data, ensure_ascii=False)}\n\n").encode()


def events_in(stream):
    lines = stream.decode().split("\n")
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


class Chat:
    name, path = "chat", "/v1/chat/completions"

    def from_chat(self, chat):
        return chat

    def as_chat(self, body):
        return body

    def one_token(self, body):
        kept = {k: v for k, v in body.items() if k not in ("stream_options", "max_completion_tokens")}
        return kept | {"stream": False, "max_tokens": 1}

    def counts(self, answer):
        return answer["timings"]["prompt_n"], answer["timings"]["cache_n"]

    def message(self, say):
        message = {"role": "assistant", "content": say.text or None}
        calls = [
            {"index": i, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for i, (id, name, arguments) in enumerate(say.calls)
        ]
        return (
            message
            | ({"reasoning_content": say.thought} if say.thought else {})
            | ({"tool_calls": calls} if calls else {})
        )

    def whole(self, say, fresh, cached):
        choice = {"index": 0, "message": self.message(say), "finish_reason": "tool_calls" if say.calls else "stop"}
        usage = {"prompt_tokens": fresh + cached, "completion_tokens": say.tokens}
        usage |= {"total_tokens": fresh + cached + say.tokens, "prompt_tokens_details": {"cached_tokens": cached}}
        timings = {"prompt_n": fresh, "cache_n": cached, "predicted_n": say.tokens, "prompt_ms": fresh * 2.0}
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "tiny"}
        return head | {"choices": [choice], "usage": usage, "timings": timings}

    def stream(self, body, say, fresh, cached):
        whole = self.whole(say, fresh, cached)
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "tiny"}

        def chunk(delta, finish=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        chunks = [chunk(self.message(say)), chunk({}, whole["choices"][0]["finish_reason"])]
        if body.get("return_progress"):
            progress = {"total": fresh + cached, "cache": cached, "processed": cached + fresh // 2, "time_ms": fresh}
            chunks.insert(0, chunk({"role": "assistant", "content": None}) | {"prompt_progress": progress})
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": whole["usage"]})
        chunks[-1]["timings"] = whole["timings"]
        return [*map(event, chunks), b"data: [DONE]\n\n"]


CHAT = Chat()
APIS = [CHAT]
