"""A user who rewinds and forks all the time, and a model whose summaries show what they were made from."""

import itertools
import json
import re

from .agent import filler
from .apis import Say

_SECRETS = itertools.count()
_SECRET = re.compile(r"SECRET\d+X")


def secret():
    return f"SECRET{next(_SECRETS)}X"


def telling_summary(seen):
    return Say(f"The work so far was about {' '.join(list(dict.fromkeys(_SECRET.findall(seen.text)))[-12:])}.")


def foreign_secrets(seen, agent):
    """Those that reached the prompt from a history which the request does not contain."""
    return set(_SECRET.findall(seen.text)) - set(_SECRET.findall(json.dumps(agent.messages)))


class Tree:
    """The branches of one conversation. The model answers every message with the same word."""

    def __init__(self, agent, chance):
        self.chance, self.branches, self.agent = chance, [agent], agent
        self._fork_points = []
        agent.add_user(f"Begin with {secret()}.").add_reads(1)

    def grow(self, size):
        """Go to any branch, or start one, and add a turn to it."""
        way = self.chance.choices(["stay", "switch", "fork"], [6, 2, 1.5])[0] if self._fork_points else "stay"
        if way == "fork":
            parent, length = self.chance.choice(self._fork_points[-6:])
            self.agent = parent.fork()
            del self.agent.messages[length:]
            self.branches.append(self.agent)
        elif way == "switch":
            self.agent = self.chance.choice(self.branches)
        self._fork_points.append((self.agent, len(self.agent.messages)))
        if way == "fork" or self.chance.random() < 0.5:
            self.agent.add_user(f"Now {secret()}. {filler(self.chance.choice([1, 1, size]), 'ask')}")
        else:
            self.agent.add_calls(("read", {"path": f"{secret()}.py"}, filler(size)))
