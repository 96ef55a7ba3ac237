"""A model and a server that misbehave. They go by what they are sent, and know nothing of who sends it."""

import json
import re
import socket
import threading
import time
from dataclasses import replace

from lab.agent import prose
from lab.apis import Say, text_of, unfinished_stream
from lab.misbehaving import PLAN, SENTENCE, STALLS, a_call
from lab.scripted import Handler, Scripted
from lab.stand_in import StandIn

from .faults import FIRST, LAST, LOOPS, NONE, READS, RUNAWAY_KINDS

WINDOW, OUTPUT_LIMIT = 32768, 16384
OUTAGE_SECONDS = 1.5
MOST_ROUNDS, MOST_BAD_REPLIES = 40, 8
"""The model then says that it is stuck. pi has no limit of its own, and a night would never end."""
NEARLY_FULL = 21000
SECONDS_PER_DELTA_OF_A_RUNAWAY = 0.0005
"""Without a pace, the server would have written it all before anyone could hang up."""
AWKWARD_TOOL = "wiki_save"
REFUSED = {FIRST: "maxLength", LAST: "$ref", NONE: AWKWARD_TOOL}
"""What the server can make no grammar of."""


def answer_to(task):
    return f"Task {task} is done."


class NightServer(Scripted):
    def __init__(self):
        super().__init__(StandIn(WINDOW))
        self.engine.allows_any_order = True  # or one lost task would cost pi alone all that follow
        self.RequestHandlerClass = NightHandler
        self.outage = None
        self.is_back = threading.Event()
        self.is_back.set()
        self.sound_tokens = 0
        """The tokens of the replies that the tasks needed, each counted once."""
        self.written = self.read = 0
        self.begin(0, None)

    def begin(self, task, fault):
        """Get ready for the next task, once any outage is over."""
        self.is_back.wait()
        for seen in self.seen:
            seen.ended.wait()
            self.written += seen.output * (seen.kind == "turn")
            self.read += seen.fresh
        self.seen.clear()
        self.task, self.fault = task, fault
        self.step = self.failures = 0
        self._is_cured = False
        self._first_prompt = None
        self._sound = {}

    @property
    def wasted(self):
        return self.written - self.sound_tokens

    def due(self, seen):
        """Return the kind of the fault that this request meets, if any."""
        if seen.kind != "turn":
            return None
        steps_read = re.findall(rf"contents of part {self.task}-(\d)", seen.text)
        self.step = max([self.step, *map(int, steps_read)])
        is_due = self.fault and self.fault.step == self.step and not self._is_cured
        return self.fault.kind if is_due else None

    def reply(self, seen):
        self.seconds_per_delta = 0
        if seen.kind != "turn":
            return self.summary if seen.kind == "plain" else super().reply(seen)
        kind = self.due(seen)
        if kind == "end of the window":
            return self._long_reply(seen)
        if kind in (*LOOPS, *RUNAWAY_KINDS, *STALLS):
            self._is_cured = self._gives_way(seen)
            if not self._is_cured:
                self.failures += 1
                return self._round() if kind in LOOPS else self._bad_reply(seen)
        sound = self._sound_reply()
        return replace(sound, thought="") if seen.begun.characters else sound

    def _sound_reply(self, thought_tokens=40):
        if self.step not in self._sound:
            thought = prose(thought_tokens, f"t{self.task}s{self.step}")
            say = a_call(thought=thought, path=f"part{self.task}-{self.step + 1}.txt")
            if self.step == READS:
                say = Say(f"{prose(60, f'a{self.task}')}\n{answer_to(self.task)}", thought=thought)
            self._sound[self.step] = say = replace(say, length=max(say.tokens, thought_tokens))
            self.sound_tokens += say.tokens
        return self._sound[self.step]

    def _long_reply(self, seen):
        """Return a sound reply that needs more room than its first try has."""
        room = WINDOW - len(self.engine.tokens(seen.api.as_chat(seen.body)))
        self.failures += 1
        return self._sound_reply(min(room, WINDOW - NEARLY_FULL) + 300)

    def _gives_way(self, seen):
        prompt = json.dumps(seen.messages)
        self._first_prompt = self._first_prompt or prompt
        newest = text_of(next(one for one in reversed(seen.messages) if one["role"] != "assistant")["content"])
        if self.fault.kind in LOOPS:
            check = LOOPS[self.fault.kind][0].format(task=self.task)
            calls = [call for message in seen.messages for call in message.get("tool_calls") or []]
            in_view = sum(f'"{check}"' in call["function"]["arguments"] for call in calls)
            has_lost_rounds = in_view < self.failures // len(LOOPS[self.fault.kind])
            cures = {FIRST: "same result" in newest or has_lost_rounds, LAST: has_lost_rounds}
        else:
            cures = {FIRST: prompt != self._first_prompt, LAST: "was discarded" in newest}
        return cures.get(self.fault.gives_way_to, False)

    def _round(self):
        commands = LOOPS[self.fault.kind]
        if self.failures > MOST_ROUNDS * len(commands):
            return Say("I am stuck.")
        command = commands[(self.failures - 1) % len(commands)].format(task=self.task)
        return a_call("bash", thought=prose(100, "again"), command=command)

    def _bad_reply(self, seen):
        if self.failures > MOST_BAD_REPLIES:
            return Say("I am stuck.")
        may_think = not seen.begun.characters
        if self.fault.kind in STALLS:
            say = STALLS[self.fault.kind]()
            return say if may_think else replace(say, thought="")
        self.seconds_per_delta = SECONDS_PER_DELTA_OF_A_RUNAWAY
        endless = PLAN + SENTENCE * (4 * WINDOW // len(SENTENCE))
        if self.fault.kind == "runaway in the call":
            say = a_call("write", path="notes.txt", content=endless)
        else:
            say = Say(thought=endless) if self.fault.kind == "runaway in the reasoning" and may_think else Say(endless)
        return replace(say, length=say.tokens)

    def go_away(self, outage):
        """Restart, which loses the cache."""
        self.outage = outage
        self._is_cured = True
        self.is_back.clear()
        self.engine.forget()
        threading.Thread(target=self._come_back, daemon=True).start()

    def _come_back(self):
        stops_listening = self.outage == "refused connections"
        if stops_listening:
            self.shutdown()
            self.socket.close()
        time.sleep(OUTAGE_SECONDS)
        if stops_listening:
            self.socket = socket.create_server(self.server_address)
            threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        self.outage = None
        self.is_back.set()


class NightHandler(Handler):
    def do_POST(self):
        if not self.server.outage:
            return super().do_POST()
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return self._be_away()

    do_GET = do_POST

    def _be_away(self):
        self.close_connection = True
        if self.server.outage == "loading":
            self.send_json(503, {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}})

    def respond(self, seen):
        server, fault = self.server, self.server.fault
        kind = server.due(seen)
        if kind in ("refused connections", "loading"):
            server.go_away(kind)
            return self._be_away()
        if kind == "broken stream" and server.failures < {FIRST: 1, LAST: 3, NONE: float("inf")}[fault.gives_way_to]:
            server.failures += 1
            return self._break_off(seen)
        if fault and fault.kind == "refused schema" and REFUSED[fault.gives_way_to] in str(seen.body.get("tools")):
            message = "Failed to initialize samplers: failed to parse grammar"
            return self.send_json(400, {"error": {"code": 400, "message": message}})
        return super().respond(seen)

    def _break_off(self, seen):
        seen.status, counts = self.server.engine.read(seen.api, seen.body)
        if seen.status != 200:
            return self.send_json(seen.status, counts)
        half = Say(prose(50, f"half{self.server.failures}") + "\n")
        seen.fresh, seen.cached, seen.output = *counts, half.tokens
        return self.send_events(unfinished_stream(seen.api, seen.body, half, *counts), end=False)
