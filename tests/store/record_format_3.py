"""How the files in format-3/ were made: this script, run in the tests folder of commit e4dc214.

Each holds a store, the agent's next requests, and what that commit forwarded for them. They stand for what users have,
so they are never recorded again. A story with several branches returns the agents that send those requests.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from lab.agent import Agent, filler, tools_of
from lab.apis import APIS, CHAT, Say
from lab.product import Proxy, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn

WINDOW = 4096
RULES = "You are a coding agent.\n" + filler(100, "rule")
ANSWER = "All done."


def finish_a_task(agent, task, size):
    agent.add_user(task, after=ANSWER).read(size)


def summarise(agent, server, text):
    server.summary = Say(text)
    lcs("compact")
    agent.add_user("Go on.", after=ANSWER).send()


def fold(agent):
    """The last message takes the request past the threshold, where two tasks are finished."""
    finish_a_task(agent, "Look at the lexer.", 1100)
    before = status()["compactions"]
    finish_a_task(agent, "Look at the printer.", 1100)
    agent.add_user(f"Explain this.\n{filler(800, 'log')}", after=ANSWER).send()
    assert status()["compactions"] == before + 1
    assert "by folding" in lcs("log").stdout


def drop(agent):
    while "[Dropped" not in lcs("context").stdout:
        assert agent.files < 20
        agent.read(400)


def correct(text):
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        lcs("summary", "--edit", env={"VISUAL": f"cp {file.name}"})


def folded(agent, server):
    fold(agent)


def dropped(agent, server):
    agent.add_user("Write the parser.").add_calls(("write", {"path": "a.py", "content": filler(700)}, "Wrote it."))
    agent.send()
    drop(agent)


def summarised(agent, server):
    finish_a_task(agent, "Fix the parser.", 700)
    summarise(agent, server, "The port is 80.")


def summarised_just_now(agent, server):
    """No request has come since `lcs compact`."""
    finish_a_task(agent, "Fix the parser.", 700)
    lcs("compact")
    agent.add_user("Go on.", after=ANSWER)


def summarised_twice(agent, server):
    summarised(agent, server)
    agent.read(700)
    summarise(agent, server, "The port is 81.")


def summarised_and_folded(agent, server):
    summarised(agent, server)
    fold(agent)


def corrected(agent, server):
    summarised(agent, server)
    correct("The port is 8443.")


def undone(agent, server):
    summarised_twice(agent, server)
    lcs("compact", "--undo")


def cleared(agent, server):
    summarised(agent, server)
    lcs("pin", "Staging is read-only.")
    lcs("clear")
    agent.add_user("Something new.", after=ANSWER).send()


def pins_on_two_branches(agent, server):
    finish_a_task(agent, "Build the shop.", 500)
    lcs("pin", "Staging is read-only.")
    other = agent.fork()
    for branch, database in [(agent, "MySQL"), (other, "Postgres")]:
        finish_a_task(branch, f"Use {database}.", 500)
        lcs("pin", f"Never drop a table in {database}.")
        summarise(branch, server, f"The database is {database}.")
    return [agent, other]


def compacted_at_a_fork(agent, server):
    """The compaction is `not_for` the older branch, which left before it was made."""
    finish_a_task(agent, "Build the shop.", 1700)
    other = agent.fork()
    agent.add_user("Take way A.", after=ANSWER).send()
    other.add_user(f"Take way B.\n{filler(1500, 'log')}", after=ANSWER).send()
    assert status()["compactions"] == 1
    return [agent, other]


def note_held(agent, server):
    agent.system = f"{RULES}\nPlan only."
    finish_a_task(agent, "Fix the parser.", 400)
    agent.system = f"{RULES}\nYou may edit files."
    agent.add_user("Do it.", after=ANSWER).send()
    assert "Kept the system prompt" in lcs("log").stdout


def idle_work(agent, server):
    [proxy] = Proxy.running
    server.script.append(Say(answer := filler(300, "answer")))
    agent.add_user("Fix the parser.").add_reads(1300).read(1300)
    assert status()["compactions"] == 0
    proxy.finish_idle_work()
    assert status()["compactions"] == 1
    agent.add_user("Now the tests.", after=answer)


def extra_mends(agent, server):
    def refuse_words_after_a_result(handler, seen):
        roles = [message["role"] for message in seen.messages]
        refusal = {"error": {"message": "Jinja Exception: roles must alternate"}}
        return ("tool", "user") in pairwise(roles) and handler.send_json(400, refusal)

    server.intercept = refuse_words_after_a_result
    agent.add_user("Fix the parser.").add_reads(100).messages.append({"role": "user", "content": "Stop, use tabs."})
    agent.send()


def clocks(agent, server):
    agent.add_user("Fix the parser.")
    for minutes in range(2):
        time = f"{datetime.now() + timedelta(minutes=minutes):%H:%M}"
        agent.system = f"{RULES}\nIt is {time}."
        agent.messages[0]["content"] = f"Fix the parser.\nCurrent time: {time}"
        agent.read(10)
    assert time not in server.seen[-1].text


def forked(agent, server):
    agent.headers = {"x-session-id": "original"}
    finish_a_task(agent, "Fix the parser.", 700)
    lcs("pin", "Staging is read-only.")
    summarise(agent, server, "The port is 80.")
    clone = agent.fork(headers={"x-session-id": "clone"})
    clone.add_user("In the clone.", after=ANSWER).send()
    assert "fork of another conversation" in lcs("log").stdout
    return [clone]


def everything(agent, server):
    agent.system = f"{RULES}\nPlan only."
    finish_a_task(agent, "Fix the parser.", 500)
    lcs("pin", "Staging is read-only.")
    summarise(agent, server, "The port is 80.")
    correct("The port is 8443.")
    fold(agent)
    finish_a_task(agent, "Now the tests.", 10)
    drop(agent)
    agent.system = f"{RULES}\nYou may edit files."
    agent.add_calls(("bash", {"command": "lcs recall f2"}, "lcs: command not found")).send()


def record(story, api, folder):
    with tempfile.TemporaryDirectory() as state, closing(Scripted(StandIn(WINDOW))) as server:
        os.environ["LITTLE_CODER_STATE_DIR"] = state
        settings = {} if story is idle_work else {"LITTLE_CODER_NO_IDLE_WORK": "1"}
        with closing(Proxy(server.url, **settings)) as proxy:
            agent = Agent(proxy.url, api, tools=tools_of("pi"))
            branches = story(agent, server) or [agent]
            saved = {"status": status(), "headers": branches[0].headers, "next": []}
            saved["commands"] = {name: lcs(name).stdout for name in ("pin", "context")}
            saved["context"] = json.loads(lcs("context", "--json").stdout)
            with closing(sqlite3.connect(f"{state}/lcs.sqlite3")) as store:
                saved["store"] = list(store.iterdump())
            for branch in [branches[0], branches[-1]]:
                branch.read(5)
                saved["next"].append({"sent": branch.body, "forwarded": server.seen[-1].raw.decode()})
            assert status()["compactions"] == saved["status"]["compactions"]
    lines = [
        f"{json.dumps(key)}: {json.dumps(value, indent=1 if key == 'store' else None)}" for key, value in saved.items()
    ]
    (folder / f"{story.__name__}-{api.name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for api in APIS:
        record(everything, api, Path(sys.argv[1]))
    compactions = [folded, dropped, summarised, summarised_just_now, summarised_twice, summarised_and_folded, idle_work]
    branches = [pins_on_two_branches, compacted_at_a_fork, forked]
    for story in [*compactions, *branches, corrected, undone, cleared, note_held, extra_mends, clocks]:
        record(story, CHAT, Path(sys.argv[1]))
