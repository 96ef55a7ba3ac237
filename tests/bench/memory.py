"""The proxy's resident memory over a night's run."""

import json
import subprocess
from contextlib import closing

from lab.agent import Agent
from lab.product import Served, status
from lab.scripted import Scripted
from lab.stand_in import StandIn


def measure(_):
    with closing(Scripted(StandIn(16384))) as server, closing(Served(server.url)) as served:
        agent, taken = Agent(served.url), []
        agent.ask("Go.")
        for turn in range(2, 2001):
            agent.read(470)
            server.seen.clear()
            if turn in (200, 2000):
                resident = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(served.process.pid)]))
                taken.append((resident * 1024 / 1e6, len(json.dumps(agent.body)) / 1e6))
    (early, short), (late, long) = taken
    compactions = status()["compactions"]
    yield (
        f"memory: {late:.0f} MB after 2,000 turns and {compactions} compactions (history {long:.1f} MB); "
        f"{early:.0f} MB after 200 (history {short:.1f} MB) (target 150 MB, and no faster than the history)",
        late < 150 and late / early <= long / short and compactions >= 100,
    )
