"""The proxy's resident memory over a night's run, and over many conversations."""

import json
import subprocess
from contextlib import closing

from lab.agent import Agent
from lab.product import Served, status
from lab.scripted import Scripted
from lab.stand_in import StandIn

from .instant import InstantServer
from .latency import history_of


def resident_megabytes(served):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(served.process.pid)])) * 1024 / 1e6


def measure(_):
    yield many_conversations()
    yield a_nights_run()


def many_conversations():
    with closing(InstantServer()) as server, closing(Served(server.url)) as served:
        for number in range(36):
            agent = history_of(5_000_000, served.url, task=f"Task {number}.")
            agent.send()
            agent.read(1)
        resident = resident_megabytes(served)
    return f"memory: {resident:.0f} MB after 36 conversations of 5 MB (target 150 MB)", resident < 150


def a_nights_run():
    with closing(Scripted(StandIn(16384))) as server, closing(Served(server.url)) as served:
        agent, taken = Agent(served.url), []
        agent.ask("Go.")
        for turn in range(2, 2001):
            agent.read(470)
            server.seen.clear()
            if turn in (200, 2000):
                taken.append((resident_megabytes(served), len(json.dumps(agent.body)) / 1e6))
    (early, short), (late, long) = taken
    compactions = status()["compactions"]
    return (
        f"memory: {late:.0f} MB after 2,000 turns and {compactions} compactions (history {long:.1f} MB); "
        f"{early:.0f} MB after 200 (history {short:.1f} MB) (target 150 MB, and no faster than the history)",
        late < 150 and late / early <= long / short and compactions >= 100,
    )
