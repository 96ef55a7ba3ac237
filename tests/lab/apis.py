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


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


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


class Messages:
    name, path = "messages", "/v1/messages"

    def from_chat(self, chat):
        system, *turns = chat["messages"]
        messages = []
        for turn in turns:
            if turn["role"] == "assistant":
                calls = [
                    (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"]))
                    for c in turn.get("tool_calls", [])
                ]
                say = Say(turn["content"], calls, turn.get("reasoning_content"))
                messages.append({"role": "assistant", "content": self.blocks(say)})
            elif turn["role"] == "tool":
                if messages[-1]["role"] == "assistant":
                    messages.append({"role": "user", "content": []})
                result = {"type": "tool_result", "tool_use_id": turn["tool_call_id"], "content": turn["content"]}
                messages[-1]["content"].append(result)
            else:
                messages.append(turn)
        functions = [tool["function"] for tool in chat.get("tools", [])]
        tools = [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ]
        body = {"max_tokens": 1024} | chat | {"system": system["content"], "messages": messages}
        return body | {"tools": tools} if tools else body

    def as_chat(self, body):
        """As llama.cpp converts it: a message's text comes before its results."""
        messages = [{"role": "system", "content": text_of(body["system"])}] if body.get("system") else []
        for message in body["messages"]:
            blocks = [] if isinstance(message["content"], str) else message["content"]
            uses, results = ([b for b in blocks if b["type"] == kind] for kind in ("tool_use", "tool_result"))
            thought = "".join(block.get("thinking", "") for block in blocks)
            say = Say(text_of(message["content"]), [(use["id"], use["name"], use["input"]) for use in uses], thought)
            if say.text or not results:
                messages.append(CHAT.message(say) | {"role": message["role"]})
            messages += [
                {"role": "tool", "tool_call_id": r["tool_use_id"], "content": text_of(r["content"])} for r in results
            ]
        functions = [
            {"name": t["name"], "description": t.get("description"), "parameters": t["input_schema"]}
            for t in body.get("tools", [])
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        return {"messages": messages, "tools": tools, "chat_template_kwargs": body.get("chat_template_kwargs")}

    def one_token(self, body):
        return body | {"stream": False, "max_tokens": 1}

    def counts(self, answer):
        return answer["usage"]["input_tokens"], answer["usage"]["cache_read_input_tokens"]

    def blocks(self, say):
        blocks = [{"type": "thinking", "thinking": say.thought, "signature": "s"}] if say.thought else []
        blocks += [{"type": "text", "text": say.text}] if say.text else []
        return blocks + [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in say.calls]

    def whole(self, say, fresh, cached):
        usage = {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": say.tokens}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "tiny", "usage": usage}
        return head | {"content": self.blocks(say), "stop_reason": "tool_use" if say.calls else "end_turn"}

    def stream(self, body, say, fresh, cached):
        whole = self.whole(say, fresh, cached)
        start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
        events = [{"type": "message_start", "message": start}]
        for index, block in enumerate(whole["content"]):
            if (kind := block["type"]) == "tool_use":
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            else:
                empty, delta = {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
            events += [
                {"type": "content_block_start", "index": index, "content_block": block | empty},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": say.tokens}}
        return [
            event(data, data["type"])
            for data in [*events, {"type": "message_delta"} | ending, {"type": "message_stop"}]
        ]


class Responses:
    name, path = "responses", "/v1/responses"

    def as_chat(self, body):
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        return {"messages": [{"role": item["role"], "content": item["content"]} for item in items if "role" in item]}

    def one_token(self, body):
        return body | {"stream": False, "max_output_tokens": 1}

    def counts(self, answer):
        cached = answer["usage"]["input_tokens_details"]["cached_tokens"]
        return answer["usage"]["input_tokens"] - cached, cached

    def whole(self, say, fresh, cached):
        calls = [
            {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
            for id, name, given in say.calls
        ]
        output = calls or [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say.text}]}
        ]
        usage = {
            "input_tokens": fresh + cached,
            "output_tokens": say.tokens,
            "total_tokens": fresh + cached + say.tokens,
        }
        return {
            "id": "resp_1",
            "model": "tiny",
            "output": output,
            "usage": usage | {"input_tokens_details": {"cached_tokens": cached}},
        }

    def stream(self, body, say, fresh, cached):
        whole = self.whole(say, fresh, cached)
        events = [{"type": "response.output_item.done", "item": item} for item in whole["output"]]
        return [event(data, data["type"]) for data in [*events, {"type": "response.completed", "response": whole}]]


CHAT, MESSAGES, RESPONSES = APIS = Chat(), Messages(), Responses()
