"""Ordinary texts that could make a turn slow, each beside a plain turn of its size."""

import json
from contextlib import closing

from lab.agent import filler
from lab.product import Served
from lab.scripted import Scripted
from lab.stand_in import StandIn

from .latency import SOURCE, exchange, history_of, milliseconds

LOG = "\n".join(f"2026-01-01 10:{n % 60:02}:{n % 59:02} worker {n} lost its connection" for n in range(100_000))
MINIFIED = ("function(a,b){return a&&b?'x':\"y\"|c>d;};" * 2000)[:80_000]
TRIES, WINDOW = 3, 65536


def prose(size):
    return "\n\n".join(["Please keep the parser as it is, and tell me what you find."] * (size // 62))


def asking(text):
    return lambda agent: agent.add_user(text)


def running(command):
    return lambda agent: agent.add_calls(("bash", {"command": command}, "done")).add_reads(40_000).add_user("Next.")


def reading(text):
    return lambda agent: agent.add_calls(("read", {"path": "data.txt"}, text))


# The bytes of history, the turn, and the plain turn.
CASES = {
    "a short question on 10 MB": (10_000_000, asking("where is `_parse_whimbrel` used?"), asking("Go on.")),
    "a pasted log of 100,000 lines": (50_000, asking(f"Why?\n{LOG}"), asking(prose(len(LOG)))),
    "80 KB of minified code in a command": (50_000, running(f"node -e {MINIFIED}"), running(f"echo {filler(19_000)}")),
    "an output of one line of 2 MB": (50_000, reading(MINIFIED * 25), reading((SOURCE * 2)[:2_000_000])),
}


class QuickStandIn(StandIn):
    def tokenize(self, text):
        return range(len(text) // 4)


def fastest(url, start, add):
    """The milliseconds of that turn, and of the next."""
    times = []
    for number in range(TRIES):
        agent = start.fork().add_user(f"Try {number}.").add_reads(1)
        turns = [json.dumps(add(agent).body).encode(), json.dumps(agent.add_reads(1).body).encode()]
        times.append([milliseconds(exchange, url, raw) for raw in turns])
    return [min(column) for column in zip(*times, strict=True)]


def measure(_):
    with closing(Scripted(QuickStandIn(WINDOW))) as server, closing(Served(server.url)) as served:
        for name, (size, *ways) in CASES.items():
            start = history_of(size, served.url, task=name).as_("pi")
            start.send()
            (turn, after), (plain, after_plain) = (fastest(served.url, start, way) for way in ways)
            server.seen.clear()
            yield (
                f"{name}: {turn:.0f} ms, {turn / plain:.1f}x a plain turn; "
                f"the next turn {after:.0f} ms, {after / after_plain:.1f}x (target 3x)",
                turn <= 3 * plain and after <= 3 * after_plain,
            )
