"""A scripted agent: it sends its whole history with every request, and never compacts."""

import copy
import functools
import json
import random
import secrets
import ssl

import httpx

from .apis import CHAT, RESPONSES, Say, reply_in

WORDS = ["the", "cat", "sat", "on", "a", "warm", "mat", "and", "ate", "fish"]
LINE_TOKENS = 13


def tool(name, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "description": f"{name} a file", "parameters": schema}}


TOOLS = {
    "pi": "read path offset limit, bash command timeout, edit path edits, write path content",
    "opencode": "read filePath, bash command workdir, edit filePath oldString, write filePath content, skill name",
    "qwen-code": "read_file file_path, run_shell_command command, edit file_path old_string, skill skill",
    "codex": "exec_command cmd, write_stdin session_id chars, apply_patch input",
    "cline": "read_files files, run_commands commands, editor path old_text new_text",
    "Roo Code": "execute_command command cwd, apply_diff path diff, read_file path, attempt_completion result",
    "goose": "write path content, edit path before after, shell command, load_skill name",
    "mini-swe-agent": "bash command",
    "Claude Code": "Read file_path, Bash command, Edit file_path old_string, TaskCreate",
    "cautious": "read path, edit path, bash command",
}


def tools_of(profile):
    return [tool(*signature.split()) for signature in TOOLS[profile].split(", ")]


def mcp_tools(server, count, tokens=300):
    """Return the tools of an MCP server, each with a description of about that many tokens."""
    tools = [tool(f"{server}_{number}", "path", "mode") for number in range(count)]
    for function in (one["function"] for one in tools):
        function["description"] = f"Ask {server}. More on {function['name']}:\n{filler(tokens, 'hint')}"
        function["parameters"] |= {"$schema": "http://json-schema.org/draft-07/schema#", "required": ["path"]}
        function["parameters"]["properties"]["mode"] |= {"enum": ["fast", "slow"], "description": "Slow is safer."}
    return tools


def filler(tokens, label="line"):
    """Return numbered lines of about that many tokens in all."""
    return "\n".join(f"{label} {n} {' '.join(WORDS)}" for n in range(1, max(round(tokens / LINE_TOKENS), 1) + 1))


def prose(tokens, label="line"):
    """Return numbered lines like those of `filler`, but varied, as a model that is not looping writes them."""
    chance = random.Random(label)
    lines = range(1, max(round(tokens / LINE_TOKENS), 1) + 1)
    return "\n".join(f"{label} {n} {' '.join(chance.sample(WORDS, len(WORDS)))}" for n in lines)


def with_an_image(text, data="AAAA"):
    """Return a message's content. `data` stands for the image's base64."""
    return [
        {"type": "text", "text": text},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
    ]


@functools.cache
def client():
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(timeout=120, trust_env=False, limits=limits, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


class Agent:
    """An agent that keeps its history as chat completions do, and sends it in any API.

    `add_user`, `add_reply` and `add_results` put into the history what the agent really received. `add_calls`, and the
    methods built on it, make up a step instead, so that a test can have any history without scripting the model.
    """

    def __init__(self, url, api=CHAT, system="You are a coding agent.", headers=None, **options):
        self.url, self.api, self.system, self.headers = url, api, system, headers or {}
        self.options = {
            "model": "tiny",
            "stream": True,
            "tools": [tool("read", "path"), tool("edit", "path")],
        } | options
        self.messages = []
        self.files = 0
        self.counts_calls = False
        """Whether made-up calls are numbered, as by servers that give no random ids."""
        self._response = None
        self._length_sent = None

    @property
    def body(self):
        messages = [{"role": "system", "content": self.system}, *self.messages]
        return self.api.from_chat({k: v for k, v in self.options.items() if v is not None} | {"messages": messages})

    @property
    def reply(self):
        """The model's latest reply, assembled from the response as a client does. After an error it is empty."""
        return reply_in(self.api, self._response) if self._response.is_success else Say()

    @property
    def _has_a_reply_to_add(self):
        return self._length_sent == len(self.messages)

    def as_(self, profile):
        """Offer the tools of the agent that has this profile."""
        self.options["tools"] = tools_of(profile)
        return self

    def fork(self, **changes):
        """Return another agent with the history so far, as after a rewind or a clone."""
        fork = copy.copy(self)
        vars(fork).update(changes, messages=copy.deepcopy(self.messages))
        return fork

    @property
    def _encoded(self):
        """The body as JavaScript writes it: compactly, and with an escape for half of a character."""
        return json.dumps(self.body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")

    def send(self, expect=200, **options):
        headers = {"content-type": "application/json"} | self.headers
        response = client().post(self.url + self.api.path, content=self._encoded, headers=headers, **options)
        assert expect in (None, response.status_code), response.text
        self._response, self._length_sent = response, len(self.messages)
        return response

    def open(self):
        return client().stream("POST", self.url + self.api.path, json=self.body, headers=self.headers)

    def add_reply(self):
        """Add the reply that was received. An empty one is left out, as real agents do."""
        assert self._has_a_reply_to_add, "this history has not been sent"
        reply, self._length_sent = self.reply, None
        if reply.characters or reply.calls:
            self.messages.append(CHAT.message(reply))
        return self

    def add_results(self, *results):
        """Add the reply that was received, and a result for each of its calls."""
        self.add_reply()
        for call, result in zip(self.messages[-1]["tool_calls"], results, strict=True):
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self

    def add_user(self, text, after=None):
        """Add the reply that was received, and a message.

        `after` is a made-up reply to add instead. A history that has not been sent gets one in any case.
        """
        if after is None and self._has_a_reply_to_add:
            self.add_reply()
        elif self.messages:
            self.messages.append(CHAT.message(Say("Done." if after is None else after)))
        self.messages.append({"role": "user", "content": text})
        return self

    def add_calls(self, *calls, thought=""):
        """Make up a step. Each call is (name, arguments, result)."""
        made = [(self._call_id(n), name, arguments) for n, (name, arguments, _) in enumerate(calls)]
        self.messages.append(CHAT.message(Say(calls=made, thought=thought)))
        for (id, *_), (*_, result) in zip(made, calls, strict=True):
            self.messages.append({"role": "tool", "tool_call_id": id, "content": result})
        return self

    def _call_id(self, number):
        return f"call_{len(self.messages) + number}" if self.counts_calls else f"call_{secrets.token_hex(12)}"

    def add_reads(self, *sizes, thought=""):
        """Make up one round of parallel reads with results of these sizes, in tokens."""
        numbers = range(self.files + 1, self.files + 1 + len(sizes))
        self.files += len(sizes)
        calls = [
            ("read", {"path": f"src/file{n}.py"}, filler(size, f"f{n}")) for n, size in zip(numbers, sizes, strict=True)
        ]
        return self.add_calls(*calls, thought=thought)

    def add_explanation(self, size, thought=""):
        """Make up a step of about that many tokens: the model writes at length, and then reads a one-line file.

        Dropping frees outputs, and not what the model has said. So only a summary can shrink a task of such steps.
        """
        self.add_reads(LINE_TOKENS, thought=thought)
        self.messages[-2]["content"] = filler(size - LINE_TOKENS, f"f{self.files}")
        return self

    def ask(self, text, **options):
        return self.add_user(text).send(**options)

    def read(self, *sizes, thought="", **options):
        return self.add_reads(*sizes, thought=thought).send(**options)

    def explain(self, size, thought="", **options):
        return self.add_explanation(size, thought).send(**options)


def send_items(proxy, items):
    body = {"model": "tiny", "input": items, "tools": [{"type": "function", "name": "read", "parameters": {}}]}
    response = client().post(proxy.url + RESPONSES.path, json=body)
    assert response.status_code == 200, response.text
