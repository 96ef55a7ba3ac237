"""A model whose summaries can be slow or fail, and whose reply can be stopped halfway."""

import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..agent import filler
from ..apis import Say, unfinished_stream
from ..misbehaving import PLAN
from ..scripted import Scripted
from ..stand_in import StandIn
from .markers import HISTORY, SUMMARIES, markers_in

WINDOW = 4096
PATIENCE = 60
"""The seconds after which a wait counts as a hang. No run that passes waits for them."""
OUTAGES = ("loading", "no_response", "broken_stream")


class Engine(StandIn):
    """An engine whose switch for thinking changes only the end of the prompt, as in Qwen3.5."""

    def turns(self, chat):
        options = dict(chat.get("chat_template_kwargs") or {})
        thinks = options.pop("enable_thinking", True)
        *turns, start_of_the_reply = super().turns(chat | {"chat_template_kwargs": options})
        return [*turns, start_of_the_reply if thinks else f"{start_of_the_reply}</think>"]


@dataclass
class Served:
    """A request that the server has read."""

    seen: object
    may_be_uncounted: bool = False
    """The proxy may have hung up before the usage came."""
    summary: str | None = None
    """The marker of the summary that the model wrote."""


class Server(Scripted):
    def __init__(self, markers):
        super().__init__(Engine(WINDOW))
        self.markers = markers
        self.intercept = self._serve
        self.served = deque()
        """The requests that the oracle has yet to see."""
        self.on_summary = lambda: None
        self.summaries_fail = deque()
        """For each of the coming summaries, whether it fails."""
        self.mishaps = deque()
        """The tries that go wrong before the next turn's reply is written: bad replies, or names of outages."""
        self.holds_next_summary = False
        self.holding = Future()
        """A future that is done while a summary is being held."""
        self._released = threading.Event()
        self._next_reply = Say()
        self._turn = Future()
        self._may_reply = threading.Event()

    def expect_a_turn(self, say):
        """Return a future for the next turn. The model replies only at `finish_the_turn`, so that the prompt can be
        judged before idle work begins."""
        self._next_reply = say
        self._turn = Future()
        self._may_reply = threading.Event()
        return self._turn

    def finish_the_turn(self):
        self._may_reply.set()

    def stop_waiting(self):
        self.holds_next_summary = False
        self.finish_the_turn()

    def release(self):
        """Let the summary that is being held go on."""
        released = self._released
        self._released = threading.Event()
        self.holding = Future()
        released.set()

    def reply(self, seen):
        if seen.kind != "summary":
            return super().reply(seen)
        if self.summaries_fail and self.summaries_fail.popleft():
            return Say("")
        marker = self.markers.new("SUMMARY", made_from=markers_in(seen.messages, *HISTORY, *SUMMARIES))
        seen.served.summary = marker
        return Say(f"{marker} is what was found. {filler(40, 'finding')}")

    def _serve(self, handler, seen):
        seen.served = Served(seen)
        if seen.kind == "turn":
            return self._serve_a_turn(handler, seen)
        is_to_fail = self.summaries_fail and self.summaries_fail[0]
        if seen.kind == "summary" and self.holds_next_summary and not is_to_fail:
            self._hold()
            if handler.hung_up(patience=0):
                return True
            seen.served.may_be_uncounted = True
        if seen.kind == "summary":
            self.on_summary()
        self.served.append(seen.served)
        return False

    def _hold(self):
        released = self._released
        self.holds_next_summary = False
        self.holding.set_result(None)
        released.wait()

    def _restart(self, handler, seen, outage):
        self.engine.forget()
        handler.close_connection = True
        if outage == "loading":
            handler.send_json(503, {"error": {"code": 503, "message": "Loading model"}})
        elif outage == "broken_stream":
            self._go_wrong(handler, seen, Say(PLAN), breaks_off=True)
        return True

    def _go_wrong(self, handler, seen, say, *, breaks_off=False):
        seen.served.may_be_uncounted = True
        seen.status, counts = self.engine.read(seen.api, seen.body)
        self.served.append(seen.served)
        if seen.status != 200:
            return handler.send_json(seen.status, counts)
        seen.fresh, seen.cached, seen.output = *counts, say.tokens
        stream = partial(unfinished_stream, seen.api) if breaks_off else seen.api.stream
        with suppress(ConnectionError):
            handler.send_events(stream(seen.body, say, *counts), end=not breaks_off)
        return True

    def _serve_a_turn(self, handler, seen):
        if self.mishaps:
            mishap = self.mishaps.popleft()
            return (self._restart if mishap in OUTAGES else self._go_wrong)(handler, seen, mishap)
        say, may_reply = self._next_reply, self._may_reply
        if seen.begun.characters:  # the thought is closed
            say = replace(say, thought="")
        is_stopped = bool(markers_in(say.text, "UNFINISHED"))
        seen.served.may_be_uncounted = is_stopped
        self.served.append(seen.served)
        seen.status, counts = self.engine.read(seen.api, seen.body)
        if seen.status != 200:
            return handler.send_json(seen.status, counts)
        seen.fresh, seen.cached = counts
        seen.output = say.tokens
        self._turn.set_result(seen)
        may_reply.wait()
        if not is_stopped:
            return handler.send_reply(seen, say, seen.api.stream(seen.body, say, *counts))
        handler.send_reply(seen, say, unfinished_stream(seen.api, seen.body, say, *counts), end=False)
        handler.hung_up(PATIENCE)  # the user presses Esc
        return True
