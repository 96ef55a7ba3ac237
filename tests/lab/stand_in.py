"""A stand-in for llama-server: a strict template, a tokenizer, one cache slot and a window, all in Python."""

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
        self.slot = []
        self._lock = threading.Lock()

    def close(self):
        pass

    def forget(self):
        self.slot = []

    def render(self, chat):
        messages = chat["messages"]
        self._check(messages)
        query = max(i for i, message in enumerate(messages) if message["role"] == "user")
        turns = [json.dumps(chat[key]) for key in ("chat_template_kwargs", "tools") if chat.get(key)]
        for i, message in enumerate(messages):
            thought = message.get("reasoning_content", "") if i > query or not self.drops_old_reasoning else ""
            calls = "".join(
                f"<call>{c['function']['name']}{c['function']['arguments']}" for c in message.get("tool_calls", [])
            )
            turns.append(f"<{message['role']}>{thought}{text_of(message.get('content'))}{calls}\n")
        return "".join(turns) + "<assistant>"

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
            if (previous, role) in [("user", "user"), ("system", "assistant"), ("assistant", "assistant")]:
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
        return TOKEN.findall(self.render(chat))

    def ask(self, method, path, body=None):
        path = path.partition("?")[0]
        if path not in self.routes:
            return 404, {"error": {"message": "File Not Found", "type": "not_found_error", "code": 404}}
        if path == "/props":
            return 200, {"default_generation_settings": {"n_ctx": self.window}}
        if path == "/tokenize":
            return 200, {"tokens": [0] * len(TOKEN.findall(body["content"]))}
        try:
            if api := COUNTING_ROUTES.get(path):
                return 200, {"input_tokens": len(self.tokens(api.as_chat(body)))}
            return 200, {"prompt": self.render(body)}
        except Rejected as reason:
            return _refusal(str(reason))

    def read(self, api, body):
        try:
            prompt = self.tokens(api.as_chat(body))
        except Rejected as reason:
            return _refusal(str(reason))
        if len(prompt) >= self.window:
            details = {"type": "exceed_context_size_error", "n_prompt_tokens": len(prompt), "n_ctx": self.window}
            return _refusal("request exceeds the available context size", **details)
        with self._lock:
            shared = min(len(self.slot), len(prompt) - 1)
            cached = next((i for i in range(shared) if self.slot[i] != prompt[i]), shared)
            self.slot = prompt
        return 200, (len(prompt) - cached, cached)


def _refusal(message, **details):
    return 400, {"error": {"code": 400, "message": message, "type": "invalid_request_error", **details}}
