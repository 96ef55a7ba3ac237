"""Each API as llama-server speaks it, written apart from the product's dialects so that it checks them."""

import json
from dataclasses import dataclass, field, replace

SMALLEST_DELTA, LARGEST_DELTA = 4, 16
"""In characters. The smallest is about a token; larger ones keep long replies quick."""


@dataclass
class Say:
    """A reply, as it is scripted or as it was received. Any part may be empty, or all of them.

    A call is (id, name, arguments). The arguments are an object, or their JSON as a string, which may be unfinished.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    thought: str = ""
    stops_short: bool = False
    """Whether it runs into the output limit, or the end of the window."""
    length: int | None = None
    """In tokens, where it matters."""

    @property
    def tokens(self):
        return self.length or len(f"{self.text}{self.thought}{self.calls}") // 4 + 1

    @property
    def calls_in_json(self):
        return [(id, name, given if isinstance(given, str) else json.dumps(given)) for id, name, given in self.calls]

    @property
    def characters(self):
        return len(self.thought) + len(self.text) + sum(len(arguments) for *_, arguments in self.calls_in_json)

    def after(self, begun):
        """Return the rest of this reply, or all of it if it does not begin that way."""
        if not (begun.characters and self.thought.startswith(begun.thought) and self.text.startswith(begun.text)):
            return self
        rest = replace(self, thought=self.thought[len(begun.thought) :], text=self.text[len(begun.text) :])
        return replace(rest, length=self.length and self.length * rest.characters // self.characters + 1)


CLOSED_THOUGHT = [{"type": "text", "text": ""}]
"""The content by which the beginning of a reply shows that its reasoning is over."""


def begun_in(api, body):
    """Return the beginning of a reply with which a request ends. It is empty if there is none."""
    last = api.as_chat(body)["messages"][-1]
    is_begun = last["role"] == "assistant"
    return Say(text_of(last.get("content")), thought=last.get("reasoning_content", "")) if is_begun else Say()


def deltas_of(text):
    """Split a text as a stream does: a short one into about three deltas, and a long one into many."""
    size = min(max(len(text) // 3, SMALLEST_DELTA), LARGEST_DELTA)
    return [text[at : at + size] for at in range(0, len(text), size)]


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def is_results(message):
    return isinstance(message["content"], list) and all(block["type"] == "tool_result" for block in message["content"])


def event(data, name=None):
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(data, ensure_ascii=False)}\n\n").encode()


def events_in(stream):
    """Return the data of each whole event."""
    lines = stream.rpartition(b"\n\n")[0].decode().split("\n")
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def reply_in(api, response):
    """Return the reply in an HTTP response, streamed or not."""
    if response.headers["content-type"].startswith("text/event-stream"):
        return api.reply_in_stream(response.content)
    return api.reply_in_whole(response.json())


def unfinished_stream(api, body, say, fresh=0, cached=0):
    """Return the events of a reply up to its last delta, without those that end it."""
    events = api.stream(body, say, fresh, cached)
    while api.reply_in_stream(b"".join(events[:-1])).characters >= say.characters > 0:
        events.pop()
    return events


class Chat:
    name, path, limit_key = "chat", "/v1/chat/completions", "max_tokens"

    def from_chat(self, chat):
        return chat

    def as_chat(self, body):
        return body

    def only_to_read(self, body):
        kept = {k: v for k, v in body.items() if k not in ("stream_options", "max_completion_tokens")}
        return kept | {"stream": False, "max_tokens": 2}

    def counts(self, response):
        return response["timings"]["prompt_n"], response["timings"]["cache_n"]

    def reply_in_stream(self, stream):
        return self._assembled([choice for data in events_in(stream) for choice in data.get("choices", [])], "delta")

    def reply_in_whole(self, whole):
        return self._assembled(whole["choices"], "message")

    def _assembled(self, choices, key):
        say, calls = Say(), {}
        for choice in choices:
            delta = choice[key]
            say.text += delta.get("content") or ""
            say.thought += delta.get("reasoning_content") or ""
            say.stops_short |= choice.get("finish_reason") == "length"
            for position, call in enumerate(delta.get("tool_calls") or []):
                index, function = call.get("index", position), call["function"]
                id, name, arguments = calls.get(index, ("", "", ""))
                arguments += function.get("arguments", "")
                calls[index] = (call.get("id") or id, function.get("name") or name, arguments)
        say.calls = list(calls.values())
        return say

    def message(self, say):
        message = {"role": "assistant", "content": say.text or None}
        calls = [
            {"index": i, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for i, (id, name, arguments) in enumerate(say.calls_in_json)
        ]
        return (
            message
            | ({"reasoning_content": say.thought} if say.thought else {})
            | ({"tool_calls": calls} if calls else {})
        )

    def whole(self, say, fresh, cached):
        finish = "length" if say.stops_short else "tool_calls" if say.calls else "stop"
        choice = {"index": 0, "message": self.message(say), "finish_reason": finish}
        usage = {"prompt_tokens": fresh + cached, "completion_tokens": say.tokens}
        usage |= {"total_tokens": fresh + cached + say.tokens, "prompt_tokens_details": {"cached_tokens": cached}}
        timings = {"prompt_n": fresh, "cache_n": cached, "predicted_n": say.tokens, "prompt_ms": fresh * 2.0}
        timings["predicted_ms"] = say.tokens * 25.0
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "tiny"}
        return head | {"choices": [choice], "usage": usage, "timings": timings}

    def stream(self, body, say, fresh, cached):
        whole = self.whole(say, fresh, cached)
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "tiny"}

        def chunk(delta, finish=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        chunks, written = [chunk({"role": "assistant", "content": None})], 0
        for text, delta in self._deltas(say):
            chunks.append(chunk(delta))
            written += len(text)
            if body.get("timings_per_token"):
                tokens = max(say.tokens * written // (say.characters or 1), 1)
                chunks[-1]["timings"] = whole["timings"] | {"predicted_n": tokens, "predicted_ms": tokens * 25.0}
        chunks.append(chunk({}, whole["choices"][0]["finish_reason"]))
        if body.get("return_progress"):
            progress = {"total": fresh + cached, "cache": cached, "processed": cached + fresh // 2, "time_ms": fresh}
            chunks.insert(0, chunk({"role": "assistant", "content": None}) | {"prompt_progress": progress})
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": whole["usage"]})
        chunks[-1]["timings"] = whole["timings"]
        return [*map(event, chunks), b"data: [DONE]\n\n"]

    def _deltas(self, say):
        """Yield each delta's text, and the delta. Only the first of a call has its id and name."""
        for key, whole in [("reasoning_content", say.thought), ("content", say.text)]:
            for text in deltas_of(whole):
                yield text, {key: text}
        for index, (id, name, arguments) in enumerate(say.calls_in_json):
            first, *others = deltas_of(arguments) or [""]
            function = {"name": name, "arguments": first}
            yield first, {"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}
            for text in others:
                yield text, {"tool_calls": [{"index": index, "function": {"arguments": text}}]}


class Messages:
    name, path, limit_key = "messages", "/v1/messages", "max_tokens"

    def from_chat(self, chat):
        system, *turns = chat["messages"]
        messages = []
        for turn in turns:
            if turn["role"] == "assistant":
                calls = [
                    (c["id"], c["function"]["name"], parsed(c["function"]["arguments"]))
                    for c in turn.get("tool_calls", [])
                ]
                say = Say(turn["content"] or "", calls, turn.get("reasoning_content", ""))
                messages.append({"role": "assistant", "content": self.blocks(say)})
            elif turn["role"] == "tool":
                if not messages or messages[-1]["role"] != "user" or not is_results(messages[-1]):
                    messages.append({"role": "user", "content": []})
                result = {"type": "tool_result", "tool_use_id": turn["tool_call_id"], "content": self._parts(turn)}
                messages[-1]["content"].append(result)
            else:
                messages.append(turn | {"content": self._parts(turn)})
        functions = [tool["function"] for tool in chat.get("tools", [])]
        tools = [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ]
        body = {"max_tokens": 1024} | chat | {"system": system["content"], "messages": messages}
        return body | {"tools": tools} if tools else body

    def _parts(self, turn):
        def converted(part):
            if part["type"] != "image_url":
                return part
            data = part["image_url"]["url"].partition(",")[2]
            return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}

        return list(map(converted, turn["content"])) if isinstance(turn["content"], list) else turn["content"]

    def as_chat(self, body):
        """Convert it as llama.cpp does: a message's text comes before its results."""
        messages = [{"role": "system", "content": text_of(body["system"])}] if body.get("system") else []
        for message in body["messages"]:
            blocks = [] if isinstance(message["content"], str) else message["content"]
            uses, results = ([b for b in blocks if b["type"] == kind] for kind in ("tool_use", "tool_result"))
            thought = "".join(block.get("thinking", "") for block in blocks)
            say = Say(text_of(message["content"]), [(use["id"], use["name"], use["input"]) for use in uses], thought)
            if say.text or not results:
                closed = {"content": CLOSED_THOUGHT} if blocks[-1:] == CLOSED_THOUGHT else {}
                messages.append(CHAT.message(say) | {"role": message["role"]} | closed)
            messages += [
                {"role": "tool", "tool_call_id": r["tool_use_id"], "content": text_of(r["content"])} for r in results
            ]
        functions = [
            {"name": t["name"], "description": t.get("description"), "parameters": t["input_schema"]}
            for t in body.get("tools", [])
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        return {"messages": messages, "tools": tools, "chat_template_kwargs": body.get("chat_template_kwargs")}

    def only_to_read(self, body):
        return body | {"stream": False, "max_tokens": 2}

    def counts(self, response):
        return response["usage"]["input_tokens"], response["usage"]["cache_read_input_tokens"]

    def reply_in_stream(self, stream):
        blocks, at_index, stop_reason = [], {}, None
        for data in events_in(stream):
            if data["type"] == "content_block_start":
                blocks.append(data["content_block"])
                at_index[data["index"]] = data["content_block"]
            elif data["type"] == "content_block_delta":
                block = at_index[data["index"]]
                for key in data["delta"].keys() - {"type"}:
                    block[key] = block.get(key, "") + data["delta"][key]
            elif data["type"] == "message_delta":
                stop_reason = data["delta"].get("stop_reason")
        return self.reply_in_whole({"content": blocks, "stop_reason": stop_reason})

    def reply_in_whole(self, whole):
        blocks = whole["content"]
        uses = [block for block in blocks if block["type"] == "tool_use"]
        calls = [(use["id"], use["name"], use.get("partial_json") or json.dumps(use["input"])) for use in uses]
        thought = "".join(block.get("thinking", "") for block in blocks)
        return Say(text_of(blocks), calls, thought, stops_short=whole["stop_reason"] == "max_tokens")

    def blocks(self, say):
        blocks = [{"type": "thinking", "thinking": say.thought, "signature": "s"}] if say.thought else []
        blocks += [{"type": "text", "text": say.text}] if say.text else []
        for id, name, arguments in say.calls_in_json:
            blocks.append({"type": "tool_use", "id": id, "name": name, "input": parsed(arguments)})
        return blocks

    def whole(self, say, fresh, cached):
        usage = {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": say.tokens}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "tiny", "usage": usage}
        stop = "max_tokens" if say.stops_short else "tool_use" if say.calls else "end_turn"
        return head | {"content": self.blocks(say), "stop_reason": stop}

    def stream(self, body, say, fresh, cached):
        whole = self.whole(say, fresh, cached)
        start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
        events = [{"type": "message_start", "message": start}]
        arguments = iter(arguments for *_, arguments in say.calls_in_json)
        for index, block in enumerate(whole["content"]):
            if (kind := block["type"]) == "tool_use":
                empty = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": text} for text in deltas_of(next(arguments))]
            else:
                empty = {kind: ""}
                deltas = [{"type": f"{kind}_delta", kind: text} for text in deltas_of(block[kind])]
            events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": say.tokens}}
        return [
            event(data, data["type"])
            for data in [*events, {"type": "message_delta"} | ending, {"type": "message_stop"}]
        ]


class Responses:
    name, path, limit_key = "responses", "/v1/responses", "max_output_tokens"

    def from_chat(self, chat):
        system, *turns = chat["messages"]
        items = []
        for turn in turns:
            if turn["role"] == "assistant":
                calls = [(c["id"], *c["function"].values()) for c in turn.get("tool_calls", [])]
                items += self.items(turn["content"], calls, turn.get("reasoning_content"))
            elif turn["role"] == "tool":
                output = self._parts(turn["content"])
                items.append({"type": "function_call_output", "call_id": turn["tool_call_id"], "output": output})
            else:
                items.append({"type": "message", "role": turn["role"], "content": self._parts(turn["content"])})
        body = {self.limit_key if key == "max_tokens" else key: chat[key] for key in chat if key != "messages"}
        if "tools" in body:
            body["tools"] = [{"type": "function", **tool["function"]} for tool in chat["tools"]]
        return body | {"instructions": system["content"], "input": items}

    def reply_in_stream(self, stream):
        """Build each item from its deltas. Once it is announced as done, take it as it is given there."""
        items, by_id, status = [], {}, None
        for data in events_in(stream):
            kind = data["type"]
            if kind == "response.output_item.added":
                items.append(data["item"])
                by_id[data["item"].get("id")] = data["item"]
            elif kind == "response.function_call_arguments.delta":
                by_id[data["item_id"]]["arguments"] += data["delta"]
            elif kind in ("response.output_text.delta", "response.reasoning_text.delta"):
                by_id[data["item_id"]]["content"].append({"text": data["delta"]})
            elif kind == "response.output_item.done":
                by_id[data["item"].get("id")].update(data["item"])
            elif "response" in data:
                status = data["response"].get("status")
        return self.reply_in_whole({"output": items, "status": status})

    def reply_in_whole(self, whole):
        say = Say(stops_short=whole["status"] == "incomplete")
        for item in whole["output"]:
            if item["type"] == "function_call":
                say.calls.append((item["call_id"], item["name"], item["arguments"]))
            elif item["type"] == "reasoning":
                say.thought += text_of(item.get("content"))
            else:
                say.text += text_of(item.get("content"))
        return say

    def _parts(self, content):
        return content if isinstance(content, str) else [self._part(part) for part in content]

    def _part(self, part):
        if "text" in part:
            return part | {"type": "input_text"}
        return {"type": "input_image", "image_url": part["image_url"]["url"]}

    def items(self, text, calls, thought):
        items = []
        if thought:
            items.append({"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]})
        if text or not calls:
            content = [{"type": "output_text", "text": text or "", "annotations": []}]
            items.append({"type": "message", "role": "assistant", "content": content})
        return items + [
            {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
            for id, name, arguments in calls
        ]

    def as_chat(self, body):
        """Convert it as llama.cpp does: the items of one reply become one message."""
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        messages = [{"role": "system", "content": body["instructions"]}] if "instructions" in body else []
        for item in items:
            kind, role = item.get("type", "message"), item.get("role", "assistant")
            if kind == "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": text_of(item["output"])})
            elif role != "assistant":
                messages.append({"role": role.replace("developer", "system"), "content": text_of(item["content"])})
            elif kind in ("message", "reasoning", "function_call"):
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                self._add(messages[-1], kind, item)
        functions = [
            {key: value for key, value in tool.items() if key != "type"} | {"strict": tool.get("strict", True)}
            for tool in body.get("tools", [])
            if tool["type"] == "function"
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        return {"messages": messages, "tools": tools, "chat_template_kwargs": body.get("chat_template_kwargs")}

    def _add(self, reply, kind, item):
        if kind == "function_call":
            function = {"name": item["name"], "arguments": item["arguments"]}
            reply.setdefault("tool_calls", []).append({"id": item["call_id"], "type": "function", "function": function})
        else:
            key = "content" if kind == "message" else "reasoning_content"
            reply[key] = text_of(reply.get(key)) + text_of(item.get("content"))
            if kind == "message" and not reply[key] and reply.get("reasoning_content"):
                reply[key] = CLOSED_THOUGHT

    def only_to_read(self, body):
        return body | {"stream": False, "max_output_tokens": 2}

    def counts(self, response):
        cached = response["usage"]["input_tokens_details"]["cached_tokens"]
        return response["usage"]["input_tokens"] - cached, cached

    def whole(self, say, fresh, cached):
        items = self.items(say.text, say.calls_in_json, say.thought)
        items = [item for item in items if say.text or item["type"] != "message"]
        output = [item | {"id": f"item_{index}", "status": "completed"} for index, item in enumerate(items)]
        usage = {
            "input_tokens": fresh + cached,
            "output_tokens": say.tokens,
            "total_tokens": fresh + cached + say.tokens,
        }
        return {
            "id": "resp_1",
            "model": "tiny",
            "status": "incomplete" if say.stops_short else "completed",
            "output": output,
            "usage": usage | {"input_tokens_details": {"cached_tokens": cached}},
        }

    def stream(self, body, say, fresh, cached):
        whole = self.whole(say, fresh, cached)
        events = [{"type": "response.created", "response": {"id": whole["id"], "status": "in_progress", "output": []}}]
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            empty = {"arguments": ""} if item["type"] == "function_call" else {"content": []}
            events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
            if item["type"] == "function_call":
                kind, written = "function_call_arguments", item["arguments"]
            else:
                at["content_index"] = 0
                kind, written = item["content"][0]["type"], item["content"][0]["text"]
            if item["type"] == "message":
                events.append({"type": "response.content_part.added", **at, "part": item["content"][0] | {"text": ""}})
            events += [{"type": f"response.{kind}.delta", **at, "delta": text} for text in deltas_of(written)]
            if item["type"] != "function_call" and "input" in body:  # the whole item has the given beginning too
                begun = begun_in(self, body)
                item["content"][0]["text"] = (begun.text if item["type"] == "message" else begun.thought) + written
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        events.append({"type": f"response.{whole['status']}", "response": whole})
        return [event(data, data["type"]) for data in events]


CHAT, MESSAGES, RESPONSES = APIS = Chat(), Messages(), Responses()
