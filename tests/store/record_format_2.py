"""How the files in format-2/ were made: this script, run in the tests folder of commit 4d57414.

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

from lab.agent import Agent, filler, tool
from lab.apis import APIS, CHAT
from lab.product import Proxy, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn

WINDOW = 4096
PI_TOOLS = [tool("read", "path"), tool("bash", "command"), tool("edit", "path", "edits"), tool("write", "path")]
SETTINGS = f"{filler(200)}\nwhimbrel_port = 7413\n{filler(200)}"


def summarised(agent):
    lcs("compact")
    agent.read(10)


def everything(agent):
    agent.system = "You are a coding agent. It is 9:00 AM."
    agent.add_user("Fix the parser.\nCurrent time: 2026-03-04T10:00:07").read(600)
    lcs("pin", "Staging is read-only.")
    summarised(agent)
    agent.system = "You are a coding agent. It is 9:05 AM."
    agent.messages[0]["content"] = "Fix the parser.\nCurrent time: 2026-03-04T10:05:41"
    agent.add_calls(("read", {"path": "net.ini"}, SETTINGS)).send()
    while status()["compactions"] < 2:
        agent.read(700)
    agent.read(6000)
    agent.add_calls(("bash", {"command": "lcs recall whimbrel"}, "lcs: command not found")).send()


def dropped_with_a_pin(agent):
    agent.add_user("Fix the parser.").add_calls(("read", {"path": "net.ini"}, SETTINGS)).send()
    lcs("pin", "Staging is read-only.")
    while not status()["compactions"]:
        agent.read(900)
    agent.ask("What was the whimbrel port?")


def shortened(agent):
    agent.add_user("Write it.").add_calls(("write", {"path": "a.py", "content": filler(5000)}, "ok")).send()


def clock_in_a_message(agent):
    agent.add_user("The backup runs at 10:30.\nCurrent time: 10:00").read(10)
    agent.messages[0]["content"] = "The backup runs at 10:30.\nCurrent time: 10:07"
    agent.read(10)


def parts_of_other_kinds(agent):
    """That commit took these for rules or for the user's words, and stored digests that rest on that."""
    agent.counts_calls = True
    agent.add_user("Fix the beans.").messages.append({"role": "user", "content": "# Task\nAnd the tests."})
    agent.add_calls(("read", {"path": "a.xml"}, "<application-context>beans</application-context>")).send()
    agent.add_calls(("mcp__deepwiki__ask_question", {"question": "How?"}, "With beans.")).send()
    agent.ask("Ran `head -2 a.py`\n```\nimport os\nimport sys\n```")
    agent.read(600)
    summarised(agent)


def cleared(agent):
    agent.headers = {"x-session-id": "golden"}
    agent.add_user("Fix the parser.").read(500)
    lcs("clear")
    agent.ask("Something new.")


def record(story, api, folder):
    with tempfile.TemporaryDirectory() as state, closing(Scripted(StandIn(WINDOW))) as server:
        os.environ |= {"LITTLE_CODER_STATE_DIR": state, "LITTLE_CODER_NO_IDLE_WORK": "1"}
        with closing(Proxy(server.url)) as proxy:
            agent = Agent(proxy.url, api, tools=PI_TOOLS)
            story(agent)
            saved = {"status": status(), "headers": agent.headers, "next": []}
            saved["commands"] = {name: lcs(name).stdout for name in ("pin", "context")}
            with closing(sqlite3.connect(f"{state}/lcs.sqlite3")) as store:
                saved["store"] = list(store.iterdump())
            for _ in range(2):
                agent.read(5)
                saved["next"].append({"sent": agent.body, "forwarded": server.seen[-1].raw.decode()})
            assert status()["compactions"] == saved["status"]["compactions"]
    (folder / f"{story.__name__}-{api.name}.json").write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    for api in APIS:
        record(everything, api, Path(sys.argv[1]))
    for story in (dropped_with_a_pin, shortened, clock_in_a_message, parts_of_other_kinds, cleared):
        record(story, CHAT, Path(sys.argv[1]))
