"""The agent's copy of a reply, which can differ from the model's, since what was streamed cannot be taken back."""

import copy
import hashlib
from dataclasses import replace

from ..messages import Message, utf8
from ..model import Reply
from .problems import Prefix

_SHORTEST_DISTINCT_COPY = 40


class AgentsCopy:
    """All that the agent has had of a reply's reasoning and text, over all tries."""

    def __init__(self) -> None:
        self.reasoning = ""
        self.text = ""
        self.has_a_call = False
        self._shows_reasoning = True
        self._text_sent = 0
        """How much of the present try's text the agent has had."""
        self._note = ""

    def has_had(self, reply: Reply) -> None:
        """Note that the agent has had a first try so far, as the server wrote it."""
        self.reasoning = reply.reasoning
        self.text = reply.text
        self.has_a_call = bool(reply.calls)
        self._text_sent = len(reply.text)

    def has_more_than(self, prefix: Prefix) -> bool:
        return self._text_sent > len(prefix.text)

    def go_back_to(self, prefix: Prefix, note: str) -> None:
        """Begin another try. If the agent has had text that is now discarded, the note tells its user so.

        The agent gets no second thought. Some have a budget for thinking, and would add it to the first.
        """
        if self.text or not prefix.reasoning.startswith(self.reasoning):
            self._shows_reasoning = False
        if self.has_more_than(prefix):
            self._note = f"\n\n{note}\n\n"
            self._text_sent = len(prefix.text)

    def catch_up(self, reply: Reply) -> tuple[str, str]:
        """Return the reasoning and the text that the agent is to get next. `reply` is the present try."""
        reasoning = reply.reasoning[len(self.reasoning) :] if self._shows_reasoning and not self.text else ""
        text = self._note + reply.text[self._text_sent :]
        self._note = ""
        self._text_sent = len(reply.text)
        self.reasoning += reasoning
        self.text += text
        return reasoning, text

    def once_caught_up(self, reply: Reply) -> Message:
        """Return the reply as the agent will have it in the end."""
        final = copy.copy(self)
        final.catch_up(reply)
        return Message("assistant", final.text, tuple(reply.calls), reasoning=final.reasoning)


def with_a_note(reply: Reply, note: str) -> Reply:
    """Return the reply with a text of ours at its end, which is for the agent's copy alone."""
    return replace(reply, text="\n\n".join(filter(None, [reply.text, note])))


def name_of_a_copy(reply: Message) -> str:
    """Return a name for a reply that survives other spacing. Stores hold such names, so the recipe never changes."""
    parts = [reply.reasoning, reply.text, *(call.id for call in reply.calls)]
    return hashlib.blake2b(utf8("".join(parts)).translate(None, b" \t\r\n"), digest_size=12).hexdigest()


def models_copies(agents: Message, models: Message) -> dict[str, Message]:
    """Return what the model is to read, by the name of each form in which an agent may send its copy back.

    A copy so short that another conversation could have it is left as it is.
    """
    forms = []
    if (agents.reasoning, agents.text) != (models.reasoning, models.text):
        in_tags = f"<thinking>{agents.reasoning}</thinking>{agents.text}"  # as after a change of model
        forms += [(agents, models), (replace(agents, reasoning="", text=in_tags), models)]
    if agents.text != models.text and agents.reasoning:
        forms.append((replace(agents, reasoning=""), replace(models, reasoning="")))
    return {
        name_of_a_copy(sent): read
        for sent, read in forms
        if sent.calls or len(agents.reasoning + agents.text) >= _SHORTEST_DISTINCT_COPY
    }
