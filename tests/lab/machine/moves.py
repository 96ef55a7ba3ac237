"""The moves of a story. Each is a method of `Story`, and is written as its name and its arguments: "say long answer".

Every move can be made at any time, and does nothing where it makes no sense. So any part of a story is a story too.
"""

import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

from ..apis import APIS
from ..misbehaving import RUNAWAYS, STALLS
from . import commands
from .markers import SUMMARIES, markers_in
from .oracle import Oracle
from .prompt import require
from .server import PATIENCE
from .stage import Session, Stage

REPLIES = ("call", "think", "parallel", "answer", "pause", "esc")
"""The model calls a tool, with or without reasoning, or three at once; or it answers, and the user may then pause for
long enough that idle work is done; or the user stops the reply."""
MOVES_WHILE_A_SUMMARY_IS_HELD = 3
MISHAPS = {f"{name}_repeats": say for name, say in RUNAWAYS.items()}
MISHAPS |= {name.replace(" ", "_"): say for name, say in STALLS.items()}

# While a request waits for its summary, the user has to press Esc before these.
_AFTER_ESC = {"say", "go_on", "task", "retry", "rewind", "system_prompt", "model", "thinking", "mcp_server"}
# These cannot happen until that request has its reply.
_AFTER_THE_REPLY = {
    "result",
    "steps",
    "fill",
    "loop",
    "stuck",
    "goes_wrong",
    "outage",
    "away",
    "fork",
    "resume",
    "agent_compacts",
    "agent_truncates",
    "switch_proxy",
}


class Story:
    def __init__(self, api, header):
        """`api` is an API's name, and `header` is "header" if the agent names its session."""
        self.moves = [f"{api} {header}"]
        self._stage = Stage(next(one for one in APIS if one.name == api), has_header=header == "header")
        self._editor = None
        self._moves_while_held = 0

    def close(self):
        if self._editor:
            self._editor.close()
        self._stage.close()

    @property
    def _agent(self):
        return self._stage.session.agent

    @property
    def _oracle(self):
        return self._stage.session.oracle

    def play(self, move):
        stage = self._stage
        if not self._agent.messages:  # lcs must know the conversation before a command can name it
            self.say("short", "call")
        self.moves.append(move)
        name, *arguments = move.split()
        if stage.is_waiting("request") and name in _AFTER_THE_REPLY:
            stage.release()
        if name in ("agent_compacts", "agent_truncates", "away") and not self._agent.session:
            stage.release()  # or we could not tell whether the next request has to wait for it
        given_up = stage.waiting if stage.is_waiting("request") and name in _AFTER_ESC else None
        if given_up:
            stage.press_esc()
        getattr(self, name)(*arguments)
        if given_up and stage.waiting is given_up:
            self.say("short", "call")
        self._moves_while_held = self._moves_while_held + 1 if stage.waiting else 0
        if self._moves_while_held > MOVES_WHILE_A_SUMMARY_IS_HELD:
            stage.release()
        stage.check_at_rest()

    def finish(self):
        """Have one more prompt show what the last moves did."""
        self.play("release")
        self.play("result small answer")
        self.moves[-2:] = []

    # What the user and the agent do

    def say(self, size, reply):
        """Send a message. If a tool is running, the user has pressed Esc, and its call stays without a result."""
        self._agent.add_message(size)
        self._stage.request(reply)

    def go_on(self, reply):
        """Send "continue", or the like. If a tool is running, the user has pressed Esc."""
        self._agent.add_nudge()
        self._stage.request(reply)

    def result(self, size, reply):
        """Send the results of the model's calls. If there are none, send a short message instead."""
        if not self._agent.open_calls:
            self.say("short", reply)
            return
        self._agent.add_results(size)
        self._stage.request(reply)

    def steps(self, count, size, reply="think"):
        """Send several results, unless a request has to wait for a summary."""
        for replies in [*["think"] * (int(count) - 1), reply]:
            if not self._stage.is_waiting("request"):
                self.result(size, replies)

    def loop(self, size):
        """The model has made one call three times, with the same result. lcs adds an alarm to the last."""
        self._agent.add_message("short")
        self._agent.add_a_loop(size)
        self._stage.request("call")

    def stuck(self, rounds, size):
        """The model repeats its open call this often, and then once more. At last lcs ends the turn."""
        self._agent.add_rounds(int(rounds), size)
        self._stage.request("again")

    def outage(self, kind, reply):
        """Send two requests. The second meets one of `server.OUTAGES`, after which the server has lost its cache."""
        self.release()
        self.result("small", "call")  # lcs waits only for a server that has worked
        self._stage.server.mishaps.append(kind)
        self.result("small", reply)

    def goes_wrong(self, mishap, reply):
        """Send the next request. The model's first try at its reply runs away or stalls, and the second is sound."""
        self._stage.release()
        self._stage.server.holds_next_summary = False
        say = MISHAPS[mishap]()
        self._stage.server.mishaps.append(replace(say, thought=say.thought[:8000], text=say.text[:8000]))
        self.result("small", reply)

    def task(self, size, reply):
        """Send a message, and two results of this size."""
        self.say("short", "call")
        self.steps(2, size, reply)

    def fill(self):
        """Finish a task, and work on the next until lcs compacts. That is mostly a fold, which can still be undone."""
        self.task("large", "answer")
        before = self._oracle.compactions_told
        for _ in range(8):
            if self._oracle.compactions_told == before:
                self.steps(1, "medium", "call")

    def away(self):
        """Work without lcs until the history is more than twice the window."""
        for _ in range(3):
            self._agent.add_message("long")
            for _ in range(2):
                self._agent.add_model_turn(self._agent.make_up_reply("call"))
                self._agent.add_results("large")
            self._agent.add_model_turn(self._agent.make_up_reply("answer"))

    def retry(self, reply):
        """Send the last request again, without the reply that it got."""
        if self._agent.messages[-1]["role"] == "assistant":
            if len(self._agent.positions("assistant")) == 1:
                return  # without any reply, only a header would tell that it is the same conversation
            self._agent.messages.pop()
            self._stage.session.drops_a_reply = True
        self._stage.request(reply)

    def rewind(self, messages):
        self._agent.rewind(int(messages))

    def fork(self):
        """Go on under a new session header, with a message."""
        if self._agent.session:
            agent = self._agent.forked(self._stage.markers.new("session"))
            self._oracle.is_read_ahead = False  # the server has one slot
            self._stage.sessions.append(Session(agent, self._oracle.forked()))
            self._stage.server.holds_next_summary = False  # no command could name the fork yet
            self.say("short", "call")

    def resume(self):
        """Go back to the session that was left longest ago."""
        sessions = self._stage.sessions
        self._oracle.is_read_ahead = False  # the server has one slot
        sessions.append(sessions.pop(0))

    def system_prompt(self):
        self._agent.change_system_prompt()

    def model(self, reasoning):
        """Choose another model. With "joined", the agent makes the earlier reasoning a part of each reply's text."""
        self._agent.change_model(joins_reasoning=reasoning == "joined")

    def thinking(self):
        """Switch thinking off, or on again."""
        self._agent.switch_thinking()

    def mcp_server(self, tools="8"):
        """Add an MCP server, or remove it again. With 24 tools, the model reads signatures."""
        self._agent.switch_mcp_server(int(tools))

    def agent_compacts(self, keeps):
        """The agent's own summary replaces its history. It keeps "nothing", or its "last_turn"."""
        self._agent.compact(keeps_last_turn=keeps == "last_turn")
        self._stage.server.holds_next_summary = False  # it may be a new conversation, which no command could name yet
        self.result("small", "call")

    def agent_truncates(self, requests):
        """In this many requests, the agent sends only its opening and its last turns."""
        self._agent.requests_to_truncate = int(requests)

    # What happens around them

    def hold(self):
        """The next summary that does not fail is slow, so that the moves after it come while it is written."""
        self._stage.server.holds_next_summary = not self._stage.waiting

    def release(self):
        self._stage.server.holds_next_summary = False
        self._stage.release()

    def summary_fails(self, which):
        """The "next" summary fails, or the "second" from now, which may be a later piece of the same one."""
        self._stage.server.summaries_fail.clear()
        self._stage.server.summaries_fail.extend([True] if which == "next" else [False, True])

    def restart(self):
        self._stage.restart()

    def switch_proxy(self):
        """Talk to the other of two proxies that share the store."""
        self._stage.switch_proxy()

    # The steering commands

    def pin(self):
        pin = self._stage.markers.new("PIN")
        if not commands.run("pin", "--conversation", self._oracle.id, f"Never touch {pin}.").refused:
            self._oracle.pinned(pin)

    def unpin(self):
        if pin := min(self._oracle.pins, default=None):
            output = commands.run("unpin", "--conversation", self._oracle.id, pin)
            require(not output.refused, "A pin cannot be taken off", output.text)
            self._oracle.took_off(pin)

    def compact(self, then="go_on"):
        """With "pause", the user then pauses for long enough that idle work is done."""
        follows_a_clear = self._oracle.clear_is_pending
        told_before = self._oracle.compactions_told

        def judge(oracle, output):
            require(output.refused or not follows_a_clear, "`lcs compact` after a clear is not refused", output.text)
            oracle.asked_to_compact(output, told_before=told_before)

        self._stage.order(["compact", "--conversation", self._oracle.id], judge, pauses=then == "pause")

    def undo(self):
        self._oracle.undid(commands.run("compact", "--undo", "--conversation", self._oracle.id))

    def clear(self):
        output = commands.run("clear", self._oracle.id)
        if not output.refused:
            self._oracle.cleared(output)

    def handover(self):
        self._stage.order(["handover", self._oracle.id], Oracle.was_given_a_handover)

    def summary(self):
        self._oracle.was_shown_the_summary(commands.run("summary", self._oracle.id))

    def edit(self):
        """Correct the summary. If the editor is open already, only save it."""
        self.open_editor()
        editor, self._editor = self._editor, None
        if editor:
            editor.save()

    def open_editor(self):
        """Run `lcs summary --edit`, and leave the editor open until the next `edit`."""
        if not self._editor:
            editor = Editor(self._stage)
            self._editor = editor if editor.is_open else None


class Editor:
    """`lcs summary --edit`, waiting for the user to save."""

    def __init__(self, stage):
        self._markers = stage.markers
        self._oracle = stage.session.oracle
        self._shown = Future()
        self._text = None
        self._saved = threading.Event()
        self._output = stage.threads.submit(commands.run, "summary", "--edit", self._oracle.id, editor=self._edit)
        wait([self._shown, self._output], PATIENCE, FIRST_COMPLETED)

    @property
    def is_open(self):
        return self._shown.done()

    def _edit(self, text):
        self._shown.set_result(text)
        self._saved.wait()
        return self._text or text

    def save(self):
        [summary] = markers_in(self._shown.result(), *SUMMARIES)
        correction = self._markers.new("CORRECTION", made_from=[summary])
        self._text = f"In truth it was {correction}."
        output = self.close()
        if output.refused:
            require(correction in output.text, "A correction is refused, and the user's text is lost", output.text)
        else:
            self._oracle.corrected(summary, correction)

    def close(self):
        self._saved.set()
        return self._output.result(PATIENCE)
