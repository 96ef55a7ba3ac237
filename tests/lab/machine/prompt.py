"""One request, as the agent sent it and as the server saw it, with the checks that need no memory of earlier ones."""

import copy
import json
import re

from littlecoder_status.watchdog import prompts

from ..apis import text_of
from ..misbehaving import SENTENCE
from ..stand_in import TOKEN
from .markers import DIALOGUE, HISTORY, SUMMARIES, markers_in
from .server import WINDOW

ROOM_FOR_THE_REPLY = WINDOW // 16
MOST_ROUNDS_IN_VIEW = 8
A_NOTE = re.compile(r"\[[A-Z…]")
"""The start of any note of lcs's. The model of a story writes no such thing."""


class Fault(AssertionError):
    """lcs has broken a rule, or said something untrue."""

    def __init__(self, rule, detail=""):
        super().__init__(f"{rule}. {detail}")
        self.rule = rule


def require(holds, rule, detail=""):
    if not holds:
        raise Fault(rule, detail)


def require_none(markers, rule):
    require(not markers, rule, ", ".join(sorted(markers)))


def tokens_in(text):
    return len(TOKEN.findall(text))


def as_text(messages):
    """Write messages so that a prompt which only grows, even within its last message, starts with the old text."""
    parts = []
    for message in messages:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        parts.append(f"<{message['role']}>{message.get('reasoning_content', '')}{text_of(message.get('content'))}")
        parts += [f"{call['name']}{json.loads(call['arguments'])}" for call in calls]
    return "".join(parts)


class Prompt:
    def __init__(self, agent, *, drops_a_reply):
        self.drops_a_reply = drops_a_reply
        """The history lacks the model's latest reply, as after a retry."""
        self.history = copy.deepcopy(agent.messages)
        self.model_and_tools = agent.options["model"], agent.options["tools"]
        self.system = agent.system
        self.rounds = agent.rounds
        self.latest_message = agent.latest_message
        self.history_markers = markers_in(self.history, *HISTORY)
        said = [(at, message["content"]) for at, message in enumerate(self.history) if message["role"] == "user"]
        self.nudges = [(at, text) for at, text in said if not markers_in(text, "USER")]
        self.answered_calls = {message["tool_call_id"] for message in self.history if message["role"] == "tool"}
        self.own_markers = {*self.history_markers, *agent.forgotten}
        self.seen = None
        """What the server got, once it has."""
        self.waited_for = []
        """All the requests that the server got while the agent waited."""
        self.carries_out_a_clear = False
        self.was_overtaken = False
        """Commands came while it waited for a summary. What they said is for the next prompt."""

    @property
    def text(self):
        """The prompt, without the beginning of a reply that the model is to go on from."""
        return as_text(self.seen.messages[: -1 if self.seen.begun.characters else None])

    @property
    def in_view(self):
        return set(markers_in(self.text, *HISTORY, *SUMMARIES, "PIN"))

    @property
    def handover(self):
        """The text of lcs's own handover, without any message that was joined to it."""
        record = self.text.partition(prompts.COMPACTED)[2]
        return re.split("|".join(map(re.escape, ["<assistant>", prompts.PINS_CHANGED, prompts.NO_PINS])), record)[0]

    @property
    def note_on_pins(self):
        """The newest note on a change of the pins, or nothing."""
        start = max(self.text.rfind(prompts.PINS_CHANGED), self.text.rfind(prompts.NO_PINS))
        return self.text[start:].partition(prompts.END_OF_THE_PINS)[0] if start >= 0 else ""

    @property
    def pins(self):
        """The pins that hold by the last word on them."""
        lines = (self.note_on_pins or self.handover).splitlines()
        taken_off = prompts.UNPINNED.partition("{")[0]
        return set(markers_in([line for line in lines if not line.startswith(taken_off)], "PIN"))

    def continues(self, earlier):
        """True if the agent has only added to the earlier history, or has changed nothing but its form."""
        has_every_result = earlier.answered_calls <= self.answered_calls  # those of a loop share one marker
        has_every_nudge = self.nudges[: len(earlier.nudges)] == earlier.nudges  # they have no marker
        has_it_all = has_every_result and has_every_nudge
        return has_it_all and self.history_markers[: len(earlier.history_markers)] == earlier.history_markers

    def tokens_added_since(self, earlier):
        return tokens_in(as_text(self.history[len(earlier.history) :]))

    def before_the_last_message(self):
        """Return the markers that a clear may hide, and those that it must. Messages in a row may count as one."""
        roles = [message["role"] for message in self.history]
        last = max(at for at, role in enumerate(roles) if role == "user")
        first = last
        while first and roles[first - 1] == "user":
            first -= 1
        return set(markers_in(self.history[:last], *HISTORY)), set(markers_in(self.history[:first], *HISTORY))

    def check(self, markers, cleared):
        size = self.seen.prompt - tokens_in(self.seen.begun.thought + self.seen.begun.text) - 1
        require(size <= WINDOW - ROOM_FOR_THE_REPLY, "The request does not fit", size)
        self._check_the_models_own_turns()
        if any(message["content"] == self.latest_message for message in self.history):
            require(self.latest_message in self.text, "The latest message is not whole", self.latest_message[:20])
        require(markers_in(self.system, "RULE")[0] in self.text, "The model is not told its current system prompt")

        known = markers.with_sources(self.in_view)
        require_none(set(markers_in(known, *HISTORY)) - self.own_markers, "A text is from another branch")
        said = markers_in(self.history, *DIALOGUE)
        require_none(set(said) - known - cleared, "What was said is neither in view nor summarised")

    def _check_the_models_own_turns(self):
        require(SENTENCE * 4 not in self.text, "The model reads its own loop")
        calls = [str(call["function"]) for message in self.seen.messages for call in message.get("tool_calls", [])]
        if self.rounds > MOST_ROUNDS_IN_VIEW and calls:
            require(calls.count(calls[-1]) <= MOST_ROUNDS_IN_VIEW, "The model reads too many rounds of its loop")
        require("[lcs" not in self.text, "The model reads a note that was for the user")
        with_a_thought = [reply for reply in self.history if markers_in(reply.get("reasoning_content", ""), "THOUGHT")]
        thought_about = set(markers_in(with_a_thought, "PATH", "ANSWER"))
        without = [reply for reply in self.history if reply["role"] == "assistant" and reply not in with_a_thought]
        thought_about -= set(markers_in(without, "PATH"))  # a loop repeats a call without its thought
        for reply in self.seen.messages:
            if reply["role"] == "assistant":
                require(not A_NOTE.search(as_text([reply])), "The model's own turn has a note", as_text([reply])[:200])
                if not reply.get("reasoning_content", "").strip():
                    require_none(thought_about & set(markers_in(reply, "PATH", "ANSWER")), "A thought was emptied")
