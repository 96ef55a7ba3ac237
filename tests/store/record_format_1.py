"""How the files in format-1/ were made: this script, run in the tests folder of commit 3284304.

Each holds a store, the agent's next requests, and what that commit forwarded for them. They stand for what users have,
so they are never recorded again.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from lab.agent import Agent, filler
from lab.apis import CHAT, MESSAGES
from lab.product import Proxy, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn

WINDOW = 4096


def paused(agent):
    agent.add_user("Fix the parser.").read(2600)
    agent.read(6000)
    agent.ask("Explain this log.\n" + filler(2700, "log"))
    while status()["watchdog"] != "paused":
        agent.read(60)


def compacted_at_a_message(agent):
    agent.add_user("<system-reminder>It is 10:15.</system-reminder>Fix the parser.").read(2600)
    agent.ask("Now the tests. " + filler(600, "why"))


def compacted_at_a_picture(agent):
    picture = {"type": "image_url", "image_url": {"url": "data:,"}} if agent.api is CHAT else {"type": "image"}
    agent.add_user("Fix the parser.").read(2000)
    agent.ask([{"type": "text", "text": "What is this?"}, picture])


def cleared(agent):
    agent.headers = {"x-session-id": "golden"}
    agent.add_user("Fix the parser.").read(500)
    lcs("clear")
    agent.ask("Something new.")


def untidy(agent):
    agent.add_user("Fix the parser.").add_reads(100).messages.append({"role": "system", "content": "Plan mode is on."})
    agent.send()


def record(story, api, folder):
    with tempfile.TemporaryDirectory() as state, closing(Scripted(StandIn(WINDOW))) as server:
        os.environ["LITTLE_CODER_STATE_DIR"] = state
        server.engine.allows_late_system = True
        with closing(Proxy(server.url)) as proxy:
            agent = Agent(proxy.url, api)
            story(agent)
            with closing(sqlite3.connect(f"{state}/lcs.sqlite3")) as store:
                saved = {"store": list(store.iterdump()), "status": status(), "headers": agent.headers, "next": []}
            for _ in range(2):
                agent.read(5)
                saved["next"].append({"sent": agent.body, "forwarded": server.seen[-1].raw.decode()})
    (folder / f"{story.__name__}-{api.name}.json").write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    for story in (paused, compacted_at_a_message, compacted_at_a_picture, cleared, untidy):
        for api in (CHAT, MESSAGES):
            record(story, api, Path(sys.argv[1]))
