"""The stage, which runs a story's server, proxies, requests and commands, and shows the oracle what came of them.

Whatever may have a summary written runs in a thread. If the server holds that summary, the work is left waiting while
the story goes on, and is judged when it has ended.
"""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import click

from littlecoder_status.cli import ordering
from littlecoder_status.conversation import outage
from littlecoder_status.conversation.background import idle, orders

from ..agent import client
from ..apis import CHAT
from ..product import Proxy, users_variables
from . import commands
from .agent import MarkingAgent, Request
from .markers import Markers, markers_in
from .oracle import Oracle
from .prompt import Fault, Prompt, require
from .server import PATIENCE, Server

NEVER = 10**6
LAST_ROUND = 20


@dataclass
class Session:
    agent: MarkingAgent
    oracle: Oracle
    proxy: Proxy | None = None
    """The one that served its latest request."""
    drops_a_reply: bool = False
    """The agent will not send the model's latest reply back."""


@dataclass
class Work:
    kind: str
    """One of "request", "command" and "idle work"."""
    session: Session
    proxy: Proxy
    futures: list[Future]
    """The work can be judged as soon as one of them is done."""
    judge: Callable
    request: Request | None = None
    was_held: bool = False


class Stage:
    def __init__(self, api, *, has_header):
        self.markers = Markers()
        self._exits = ExitStack()
        self._set_up()
        self.server = self._exits.enter_context(closing(Server(self.markers)))
        self.threads = ThreadPoolExecutor(max_workers=8)
        self.proxies = [Proxy(self.server.url)]
        """The agent talks to the first."""
        agent = MarkingAgent(api, self.markers, self.markers.new("session") if has_header else None)
        self.sessions = [Session(agent, Oracle(self.markers))]
        """The user works in the last."""
        self.waiting = None
        """The work whose summary the server holds."""
        self._known_calls = set()
        self._known_ids = set()

    def _set_up(self):
        enter = self._exits.enter_context
        self._folder = Path(enter(tempfile.TemporaryDirectory()))
        enter(patch.dict(os.environ))
        for name in users_variables():
            del os.environ[name]
        os.environ["LITTLE_CODER_STATE_DIR"] = str(self._folder)
        enter(patch.multiple(click, echo=commands.echo, edit=commands.edit))
        enter(patch.object(idle, "DELAY_SECONDS", NEVER))
        enter(patch.object(orders, "POLL_SECONDS", 0.02))
        enter(patch.object(outage, "POLL_SECONDS", 0.005))
        enter(patch.multiple(ordering, POLL_SECONDS=0.005, SECONDS_TO_TAKE_IT=PATIENCE))

    def close(self):
        self.server.release()
        self.server.stop_waiting()
        if self.waiting and self.waiting.request:
            self.waiting.request.give_up()
        elif self.waiting:
            wait(self.waiting.futures, PATIENCE)
        for proxy in self.proxies:
            proxy.close()
        self.threads.shutdown(wait=False)
        self._exits.close()

    @property
    def session(self):
        return self.sessions[-1]

    def is_waiting(self, kind):
        return self.waiting is not None and self.waiting.kind == kind

    def request(self, reply):
        """Send the agent's history, and have the model give a reply of this kind."""
        session, proxy, earlier = self.session, self.proxies[0], self.waiting
        session.agent.truncate_if_due()
        is_the_last_round = session.agent.rounds >= LAST_ROUND
        if is_the_last_round:
            self.release()
        prompt = Prompt(session.agent, drops_a_reply=session.drops_a_reply)
        session.drops_a_reply = False
        session.proxy = proxy
        session.oracle.begin_request(prompt)
        if is_the_last_round:
            self._have_the_turn_ended(session)
            return
        say = session.agent.make_up_reply(reply)
        turn = self.server.expect_a_turn(say)
        is_rescued = bool(self.server.mishaps)
        first_seen = len(self.server.seen)
        request = Request(proxy.url, session.agent)
        received = self.threads.submit(request.read)

        def judge():
            if not turn.done():
                received.result()
                raise Fault("A request did not reach the model", request.stream[-300:])
            prompt.seen = turn.result()
            prompt.waited_for = self.server.seen[first_seen:]
            prompt.was_overtaken = work.was_held
            self._judge_the_prompt(session, prompt)
            if self.is_waiting("idle work") and self.waiting.proxy is proxy:
                self.release()
            pauses = reply == "pause" and not earlier and not work.was_held
            idle.DELAY_SECONDS = 0 if pauses else NEVER
            self.server.finish_the_turn()
            self._take_the_reply(session, say, received.result(PATIENCE), is_rescued)
            if pauses:
                self._pause(session)

        work = Work("request", session, proxy, [turn, received], judge, request)
        # A request cancels idle work, and waits for any other work on its conversation in the same proxy.
        if earlier and earlier.kind != "idle work" and earlier.session is session and earlier.proxy is proxy:
            self._catch_up(proxy)
            self.server.release()
            self._wait_for(work.futures)
            self.release()
            self.observe(session)  # nobody has judged a request that was given up
            session.oracle.queued(prompt)
        self._run(work)
        if earlier:
            self.release()

    def _have_the_turn_ended(self, session):
        turn = self.server.expect_a_turn(session.agent.make_up_reply("again"))
        self.server.finish_the_turn()
        received = Request(session.proxy.url, session.agent).read()
        is_ended = received.text.startswith("[lcs ended this turn") and not (received.calls or turn.done())
        require(is_ended, "A loop of calls is not ended", received)
        session.agent.add_model_turn(received)
        session.proxy.settle()
        self.observe(session)

    def _judge_the_prompt(self, session, prompt):
        self._identify(session, prompt)
        self.observe(session)
        session.oracle.judge(prompt)

    def _identify(self, session, prompt):
        """Find the id of the conversation that lcs has put the request in."""
        new_ids = commands.usage().keys() - self._known_ids
        self._known_ids |= new_ids
        # Random ids prove whose the calls are. Their arguments do not, since a loop repeats those.
        calls = {call["id"] for message in prompt.history for call in message.get("tool_calls", [])}
        if new_ids and session.oracle.id:
            can_be_known = session.agent.session or calls & self._known_calls
            require(not can_be_known, "A conversation is taken for a new one")
            session.oracle = Oracle(self.markers)
            self._known_calls = set()
        if new_ids:
            session.oracle.id = new_ids.pop()
        require(session.oracle.id, "A new conversation is taken for an old one")
        self._known_calls |= calls

    def _take_the_reply(self, session, written, received, is_rescued):
        if markers_in(received.text, "UNFINISHED"):
            self._catch_up(session.proxy)
        else:
            is_the_same = CHAT.message(received) == CHAT.message(written)
            if is_rescued:  # the agent also has what was streamed of the failed tries
                is_the_same = received.calls == written.calls_in_json and received.text.endswith(written.text)
                session.agent.forgotten |= set(markers_in(written.thought, "THOUGHT"))
            require(is_the_same, "The agent did not get the reply that the model wrote", received)
            session.agent.add_model_turn(received)
            self._known_calls |= set(markers_in(received.calls, "PATH"))
        session.proxy.settle()

    def _pause(self, session):
        """Wait for the idle work. Its delay must have been 0 since before it was scheduled."""
        proxy = session.proxy

        def judge():
            idle.DELAY_SECONDS = NEVER
            self.observe(session)
            if not work.was_held:
                require(self.server.seen[-1].kind == "idle", "The server reads nothing ahead in a pause")
                session.oracle.is_read_ahead = True

        work = Work("idle work", session, proxy, [self.threads.submit(proxy.finish_idle_work)], judge)
        self._run(work)

    def order(self, arguments, judge_output, *, pauses=False):
        """Run a command that the proxy has to carry out."""
        session = self.session
        # A proxy takes one order at a time, and one that has stopped takes none.
        is_taken = session.proxy in self.proxies and not self.is_waiting("command")
        ordering.SECONDS_TO_TAKE_IT = PATIENCE if is_taken else 0
        pauses = pauses and not self.waiting and not self.server.holds_next_summary
        if pauses:  # only once the summary is asked for has the idle work of the last answer surely been stopped
            self.server.on_summary = lambda: setattr(idle, "DELAY_SECONDS", 0)
        output = self.threads.submit(commands.run, *arguments)

        def judge():
            self.server.on_summary = lambda: None
            if self.is_waiting("idle work"):
                self.release()
            elif idle.DELAY_SECONDS == 0:
                session.proxy.finish_idle_work()
                idle.DELAY_SECONDS = NEVER
            self.observe(session)
            judge_output(session.oracle, output.result())
            if pauses and self.server.seen[-1].kind == "idle" and not output.result().refused:
                session.oracle.is_read_ahead = not session.oracle.compaction_is_promised

        self._run(Work("command", session, session.proxy, [output], judge))

    def _run(self, work):
        """Judge the work, unless the server holds its summary. Only one summary is held at a time."""
        holding = [] if self.waiting else [self.server.holding]
        self._wait_for([*work.futures, *holding])
        if holding and holding[0].done():
            work.was_held = True
            self.waiting = work
            self.observe(work.session)
            work.session.oracle.pins_changed_meanwhile.clear()
        else:
            work.judge()

    def release(self):
        """Let the summary that is being held be finished, and judge the work that waited for it."""
        work, self.waiting = self.waiting, None
        if not work:
            return
        self.server.release()
        self._wait_for(work.futures)
        if work.kind == "idle work" and work.proxy in self.proxies:
            work.proxy.finish_idle_work()  # a command may have started it anew
        work.judge()

    def press_esc(self):
        """Give up the request that waits for a summary. The proxy goes on writing that."""
        self.waiting.request.give_up()
        self.waiting.judge = lambda: None
        self._catch_up(self.waiting.proxy)

    def restart(self):
        if self.is_waiting("command"):  # it would take the command 15 s to notice that the proxy has gone
            self.release()
        if self.is_waiting("request"):
            self.press_esc()
        self.proxies[0].close()
        self.proxies[0] = Proxy(self.server.url)
        self.release()

    def switch_proxy(self):
        if len(self.proxies) == 1:
            self.proxies.append(Proxy(self.server.url))
        self.proxies.reverse()

    def observe(self, session):
        """Show the oracle what the server and the log have seen since the last look."""
        while self.server.served:
            served = self.server.served.popleft()
            header = served.seen.headers.get("x-session-id")
            [owner] = [other for other in self.sessions if other.agent.session == header]
            owner.oracle.served(served)
        if session.oracle.id:
            session.oracle.read_the_log()

    def check_at_rest(self):
        """Check what holds between any two moves."""
        own_faults = self._folder / "lcs.log"
        if own_faults.exists():
            raise Fault("lcs has failed", own_faults.read_text("utf-8"))
        self.observe(self.session)
        if self.waiting:
            return
        rows = commands.usage()
        for session in self.sessions:
            session.oracle.pins_changed_meanwhile.clear()
            session.oracle.check_totals(rows[session.oracle.id])

    def _catch_up(self, proxy):
        """By the time that the proxy has passed this on, it has noticed what came before, such as a hang-up."""
        client().get(f"{proxy.url}/props")

    def _wait_for(self, futures):
        require(wait(futures, PATIENCE, FIRST_COMPLETED).done, "lcs hangs")
