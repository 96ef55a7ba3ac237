"""A stand-in for llama-server: a strict template, a tokenizer, one cache slot and a window, all in Python."""

import functools
import json
import re
import threading

from .apis import CHAT, MESSAGES, RESPONSES, parsed, text_of

TOKEN = re.compile(r" ?\w{1,4}|\s+|.", re.DOTALL | re.ASCII)
COUNTING_ROUTES = {
    "/v1/chat/completions/input_tokens": CHAT,
    "/v1/messages/count_tokens": MESSAGES,
    "/v1/responses/input_tokens": RESPONSES,
}


class Rejected(Exception):
    pass


class StandIn:
    def __init__(self, window):
        self.window = window
        self.routes = {"/props", "/apply-template", "/tokenize", *COUNTING_ROUTES}
        self.drops_old_reasoning = True
        self.allows_late_system = False
        self.allows_any_order = False
        self.prints_tools_as_json = True
        self.continues = True
        """Whether it continues a last message of the assistant's. Otherwise it refuses that, as older builds do."""
        self.slot = []
        """The turns of the last prompt."""
        self._lock = threading.Lock()
        self._tokens_of = functools.lru_cache(4096)(self.tokenize)  # a prompt mostly repeats the turns of the last

    def close(self):
        pass

    def forget(self):
        self.slot = []

    def tokenize(self, text):
        return TOKEN.findall(text)

    def written(self, role, thought, text, calls):
        closed = "|" if thought and "\0" not in thought else ""
        return f"<{role}>{thought}{closed}{text}{''.join(f'<call>{name}{arguments}' for name, arguments in calls)}\n"

    def turns(self, chat):
        """The prompt, a turn at a time."""
        messages = chat["messages"]
        self._check(messages)
        query = max(i for i, message in enumerate(messages) if message["role"] == "user")
        options = dict(chat.get("chat_template_kwargs") or {})
        tools = self._printed(options.pop("tools", chat.get("tools")))
        turns = [json.dumps(part) for part in (options, tools) if part]
        for i, message in enumerate(messages):
            thought = message.get("reasoning_content", "") if i > query or not self.drops_old_reasoning else ""
            calls = [
                (call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", [])
            ]
            turns.append(self.written(message["role"], thought, text_of(message.get("content")), calls))
        if messages[-1]["role"] == "assistant":
            return [*turns[:-1], self._begun(messages[-1])]
        return [*turns, self.written("assistant", "\0", "", []).partition("\0")[0]]

    def _begun(self, reply):
        """Return the beginning of a reply, which the model is to go on from."""
        if not self.continues:
            raise Rejected("Assistant response prefill is incompatible with enable_thinking.")
        thought = reply.get("reasoning_content", "")
        if thought and not reply.get("content"):
            return self.written("assistant", f"{thought}\0", "", []).partition("\0")[0]
        return self.written("assistant", thought, text_of(reply.get("content")) + "\0", []).partition("\0")[0]

    def _printed(self, tools):
        if not self.prints_tools_as_json and any(isinstance(tool.get("function"), str) for tool in tools or []):
            raise Rejected("a tool without parameters")
        return tools

    def render(self, chat):
        return "".join(self.turns(chat))

    def _check(self, messages):
        previous, unanswered = "system", set()
        for i, message in enumerate(messages):
            role = message["role"]
            if role == "tool" and message["tool_call_id"] not in unanswered:
                raise Rejected("a result that no call asked for")
            if role != "tool" and unanswered:
                raise Rejected("a call without its result")
            if role == "system" and i and not self.allows_late_system:
                raise Rejected("a system turn after the first")
            is_out_of_turn = (previous, role) in [("user", "user"), ("system", "assistant"), ("assistant", "assistant")]
            if is_out_of_turn and not self.allows_any_order:
                raise Rejected(f"{role} after {previous}")
            for call in message.get("tool_calls", []):
                if parsed(call["function"]["arguments"]) == {} and call["function"]["arguments"].strip() != "{}":
                    raise Rejected("arguments that are not JSON")
            calls = {call["id"] for call in message.get("tool_calls", [])}
            unanswered = unanswered - {message["tool_call_id"]} if role == "tool" else calls
            previous = previous if role == "system" else role
        if previous == "system" or unanswered:
            raise Rejected("no user turn, or a call without its result")

    def tokens(self, chat):
        return [token for turn in self.turns(chat) for token in self._tokens_of(turn)]

    def count(self, turns):
        return sum(len(self._tokens_of(turn)) for turn in turns)

    def _shared_tokens(self, turns, others):
        same = _shared_length(turns, others)
        differing = [self._tokens_of("".join(prompt[same : same + 1])) for prompt in (turns, others)]
        return self.count(turns[:same]) + _shared_length(*differing)

    def ask(self, method, path, body=None):
        path = path.partition("?")[0]
        if path not in self.routes:
            return 404, {"error": {"message": "File Not Found", "type": "not_found_error", "code": 404}}
        if path == "/props":
            return 200, {
                "default_generation_settings": {"n_ctx": self.window},
                "chat_template": f"JSON: {self.prints_tools_as_json}",
            }
        if path == "/tokenize":
            return 200, {"tokens": [0] * len(self.tokenize(body["content"]))}
        try:
            if api := COUNTING_ROUTES.get(path):
                return 200, {"input_tokens": self.count(self.turns(api.as_chat(body)))}
            return 200, {"prompt": self.render(body)}
        except Rejected as reason:
            return _refusal(str(reason))

    def read(self, api, body):
        try:
            turns = self.turns(api.as_chat(body))
        except Rejected as reason:
            return _refusal(str(reason))
        size = self.count(turns)
        if size >= self.window:
            details = {"type": "exceed_context_size_error", "n_prompt_tokens": size, "n_ctx": self.window}
            return _refusal("request exceeds the available context size", **details)
        with self._lock:
            cached = min(self._shared_tokens(turns, self.slot), size - 1)
            self.slot = turns
        return 200, (size - cached, cached)


def _refusal(message, **details):
    return 400, {"error": {"code": 400, "message": message, "type": "invalid_request_error", **details}}


def _shared_length(one, other):
    shortest = min(len(one), len(other))
    return next((at for at in range(shortest) if one[at] != other[at]), shortest)
