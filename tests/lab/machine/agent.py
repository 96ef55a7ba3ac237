"""The agent's side of a conversation: its history, and what an agent or its user can do to that."""

import copy
import hashlib
import itertools
import json
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from ..agent import Agent, filler, mcp_tools
from ..apis import CHAT, Say
from .markers import HISTORY, markers_in
from .server import PATIENCE

MESSAGE_TOKENS = {"short": 10, "long": 600}
OUTPUT_TOKENS = {"small": 60, "medium": 500, "large": 1100, "huge": 4500}
DESCRIPTION_TOKENS = 200
TURNS_KEPT_BY_TRUNCATION = 5
NUDGES = ("continue", "Mach weiter.", "Continue from where you left off.")


class MarkingAgent(Agent):
    """An agent whose history has a marker in every text."""

    def __init__(self, api, markers, session):
        super().__init__(None, api)
        self.markers = markers
        self.session = session
        """The value of its session header, or None."""
        self.latest_message = ""
        self.forgotten = set()
        """The markers that the agent has compacted, truncated or never got. They are still this branch's own."""
        self.requests_to_truncate = 0
        self.change_system_prompt()

    def forked(self, session):
        return self.fork(session=session, options=copy.deepcopy(self.options), forgotten=set(self.forgotten))

    def positions(self, role):
        return [at for at, message in enumerate(self.messages) if message["role"] == role]

    @property
    def open_calls(self):
        return self.messages[-1].get("tool_calls", []) if self.messages else []

    def add_message(self, size):
        self.latest_message = f"Do {self.markers.new('USER')} now.\n{filler(MESSAGE_TOKENS[size], 'wish')}"
        self.messages.append({"role": "user", "content": self.latest_message})

    def add_nudge(self):
        self.latest_message = NUDGES[len(self.messages) % len(NUDGES)]
        self.messages.append({"role": "user", "content": self.latest_message})

    def add_results(self, size):
        for call in self.open_calls:
            output = f"{self.markers.new('OUTPUT')}\n{filler(OUTPUT_TOKENS[size])}"
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})

    def add_a_loop(self, size):
        call_id, *call = self._call()
        output = f"{self.markers.new('OUTPUT')}\n{filler(OUTPUT_TOKENS[size])}"
        for number in range(3):
            self.add_model_turn(Say(calls=[(f"{call_id}{number}", *call)]))
            self.messages.append({"role": "tool", "tool_call_id": f"{call_id}{number}", "content": output})

    def add_rounds(self, count, size):
        """Have the model's open call, or else a new one, made again and again with the same result."""
        if len(self.open_calls) != 1:
            self.add_message("short")
            self.add_model_turn(self.make_up_reply("call"))
        known = self._results_of_the_last_call()
        output = known[0] if known else f"{self.markers.new('OUTPUT')}\n{filler(OUTPUT_TOKENS[size])}"
        for number in range(count):
            if number:
                self.add_model_turn(self.make_up_reply("again"))
            self.messages.append({"role": "tool", "tool_call_id": self.open_calls[0]["id"], "content": output})

    @property
    def rounds(self):
        """How often in a row the newest result has come from the same call."""
        results = self._results_of_the_last_call() if self.messages[-1]["role"] == "tool" else []
        return len(list(itertools.takewhile(lambda result: result == results[0], results)))

    def _results_of_the_last_call(self):
        """Return what the last call has given since the model last did anything else, the newest first."""
        paths = markers_in(self.messages[self.positions("assistant")[-1]], "PATH")
        results, pending = [], []
        for message in reversed(self.messages):
            if message["role"] == "tool":
                pending.append(message["content"])
            elif message["role"] == "assistant" and markers_in(message, "PATH") == paths:
                results, pending = results + pending, []
            else:
                break
        return results

    def add_model_turn(self, say):
        self.messages.append(CHAT.message(say))

    def make_up_reply(self, kind):
        """Return what the model is to say. The kinds are listed in `moves.REPLIES`."""
        if kind == "esc":
            return Say(f"{self.markers.new('UNFINISHED')} is")
        if kind == "again":
            [call] = self.messages[self.positions("assistant")[-1]]["tool_calls"]
            return Say(calls=[(self._call()[0], call["function"]["name"], call["function"]["arguments"])])
        thought = ""
        if kind != "call" and "chat_template_kwargs" not in self.options:
            thought = f"{self.markers.new('THOUGHT')} {filler(40, 'thought')}\n"
        if kind in ("answer", "pause"):
            return Say(f"{self.markers.new('ANSWER')} is done.\n{filler(50, 'point')}", thought=thought)
        return Say(calls=[self._call() for _ in range(3 if kind == "parallel" else 1)], thought=thought)

    def _call(self):
        path = self.markers.new("PATH")
        looks_random = hashlib.sha256(path.encode()).hexdigest()[:24]
        newest_tool = self.options["tools"][-1]["function"]["name"]
        name = newest_tool if newest_tool.startswith("mcp") and looks_random[0] in "0123" else "read"
        return f"call_{looks_random}", name, {"path": f"{path}.py"}

    def rewind(self, messages):
        """Go back to before one of the user's messages. The first reply stays, for lcs to know it by."""
        first_reply = min(self.positions("assistant"), default=len(self.messages))
        if later := [at for at in self.positions("user") if at > first_reply][-messages:]:
            del self.messages[later[0] :]

    def change_system_prompt(self):
        self.system = f"You are a coding agent.\n{filler(100, 'rule')}\nFollow {self.markers.new('RULE')}."

    def change_model(self, *, joins_reasoning):
        self.options["model"] = self.markers.new("model")
        for message in self.messages:
            if joins_reasoning and "reasoning_content" in message:  # as pi 0.68.1 does
                message["content"] = message.pop("reasoning_content") + (message["content"] or "")

    def switch_mcp_server(self, count):
        """Add an MCP server whose tools would take over a third of the window, or remove it."""
        own = [tool for tool in self.options["tools"] if not tool["function"]["name"].startswith("mcp")]
        added = mcp_tools("mcp", count, DESCRIPTION_TOKENS) if own == self.options["tools"] else []
        self.options["tools"] = own + added

    def switch_thinking(self):
        if not self.options.pop("chat_template_kwargs", None):
            self.options["chat_template_kwargs"] = {"enable_thinking": False}

    def compact(self, *, keeps_last_turn):
        replies = self.positions("assistant")
        kept = self.messages[replies[-1] :] if keeps_last_turn and replies else []
        summary = {"role": "user", "content": f"Here is a summary of our work, {self.markers.new('USER')}."}
        self._keep_only([summary, *kept])

    def truncate_if_due(self):
        if not self.requests_to_truncate:
            return
        self.requests_to_truncate -= 1
        replies = self.positions("assistant")
        if len(replies) > TURNS_KEPT_BY_TRUNCATION:
            self._keep_only([self.messages[0], *self.messages[replies[-TURNS_KEPT_BY_TRUNCATION] :]])

    def _keep_only(self, messages):
        self.forgotten |= set(markers_in(self.messages, *HISTORY)) - set(markers_in(messages, *HISTORY))
        self.messages = messages


class Request:
    """A request that has been sent, and that the user can give up at any time."""

    def __init__(self, url, agent):
        headers = {"Content-Type": "application/json"}
        if agent.session:
            headers["x-session-id"] = agent.session
        self._api = agent.api
        self.stream = b""
        """What has arrived of the response."""
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
        self._connection.request("POST", agent.api.path, json.dumps(agent.body).encode(), headers)
        self._socket = self._connection.sock

    def read(self):
        """Return the reply as it was received. The user presses Esc on seeing the start of an unfinished one."""
        reply = Say()
        with closing(self._connection), self._connection.getresponse() as response:
            while not markers_in(reply.text, "UNFINISHED") and (chunk := response.read1()):
                self.stream += chunk
                reply = self._api.reply_in_stream(self.stream)
        return reply

    def give_up(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
