"""How the files in format-4/ were made: this script, run in the tests folder of commit f5f3341.

Each holds a store, the agent's next requests, and what that commit forwarded for them. They stand for what users have,
so they are never recorded again. Format 3's stories are told again, and those below are new.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import record_format_3 as earlier
from record_format_3 import ANSWER, WINDOW, finish_a_task, summarise

from lab.agent import Agent, filler, mcp_tools, tools_of, with_an_image
from lab.apis import APIS, CHAT, Say
from lab.product import Proxy, ask_to_compact, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn


def refuse(server, part, code, message):
    server.intercept = lambda handler, seen: (
        part in seen.raw and handler.send_json(code, {"error": {"message": message}})
    )


def summarised_in_batches(agent, server):
    agent.add_user("Fix the parser.")
    for _ in range(8):
        agent.add_explanation(900)
    agent.send()
    assert len(server.of_kind("summary")) > 1


def digested(agent, server):
    server.summary = Say("")
    agent.add_user("Fix the parser.")
    agent.explain(700)
    while not status()["compactions"]:
        agent.explain(700)


def reasoning_removed(agent, server):
    agent.add_user("Fix the parser.")
    for _ in range(5):
        agent.read(10, thought=filler(750, "thought"))


def shortened(agent, server):
    agent.add_user("Write the parser.").read(10, thought=filler(5000, "thought"))


def shortened_once_read(agent, server):
    server.engine.window = 2 * WINDOW
    agent.ask(f"Explain this.\n{filler(4000, 'log')}")
    agent.read(10)
    server.engine.window = WINDOW
    agent.read(10)


def cut(agent, server):
    agent.add_user("Read the log.").read(9000)
    assert status()["trims"] == 1


def compacted_by_the_agent(agent, server):
    """qwen-code asks for a summary in an ordinary turn, and begins its history anew with it."""
    agent.as_("qwen-code").ask("Build the shop.")
    agent.add_calls(("read_file", {"file_path": "/shop/shop.py"}, filler(1500))).send()
    lcs("pin", "Staging is read-only.")
    server.script.append(summary := Say("<state_snapshot>The shop is built, and its cart comes next.</state_snapshot>"))
    asking = "You are the component that summarizes a conversation. Produce the <state_snapshot> XML."
    agent.add_user(asking, after=ANSWER).send()
    agent.messages = [{"role": "user", "content": f"{summary.text}\n\nResume the prior task using the summary above."}]
    agent.add_user("Now the checkout.", after="Got it. Thanks for the additional context!").send()
    assert "The agent compacted" in lcs("log").stdout


def reasoning_as_text(agent, server):
    """pi sends another model the reasoning as text, so the replies get aliases."""
    agent.add_user("Fix the parser.").read(700, thought="I should read the file.")
    server.script.append(answer := Say("The parser is fixed.", thought="It looks finished to me."))
    agent.read(700, thought="I should read the next file.")
    lcs("compact")
    agent.messages += [CHAT.message(answer), {"role": "user", "content": "Go on."}]
    agent.send()
    agent.options["model"] = "another"
    for reply in agent.messages:
        if reply["role"] == "assistant":
            reply["content"] = reply.pop("reasoning_content") + (reply["content"] or "")
    agent.add_user("Now the tests.", after=ANSWER).send()
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


def slim_tools(agent, server):
    agent.options["tools"] += mcp_tools("wiki", 4, 400)
    agent.ask("Look it up.")
    agent.add_calls(("wiki_0", {"path": "home"}, "Page one.")).send()
    assert "Shrank" in lcs("log").stdout


def signatures(agent, server):
    agent.options["tools"] += mcp_tools("wiki", 22, 10)
    agent.ask("Look it up.")
    agent.add_calls(("wiki_0", {"path": "home"}, "Page one.")).send()
    assert "wiki_0(path" in json.dumps(server.seen[-1].body["chat_template_kwargs"])


def loop_alarm(agent, server):
    agent.ask("Fix the parser.")
    for _ in range(4):
        agent.add_calls(("bash", {"command": "pytest"}, "1 failed")).send()
    assert "the same result" in server.seen[-1].text


def images(agent, server):
    """One image is behind a summary, one is in view, and one is refused."""
    agent.add_user("Fix the page.").add_calls(("read", {"path": "a.png"}, with_an_image("An image.", "OLD+" * 8)))
    agent.read(900)
    ask_to_compact()
    agent.add_user(with_an_image("Make it look like this.", "WISH" * 8), after=ANSWER).send()
    refuse(server, b"BAD+", 500, "Failed to load image or audio file")
    agent.add_calls(("read", {"path": "b.png"}, with_an_image("An image.", "BAD+" * 8))).send()
    assert [data in server.seen[-1].raw for data in (b"OLD+", b"WISH", b"BAD+")] == [False, True, False]


def text_refused(agent, server):
    """The output is left out, and then the handover's quote of it."""
    refuse(server, b"<__media__>", 400, "Failed to tokenize prompt")
    agent.ask("Fix the build.")
    agent.add_calls(("bash", {"command": "make check"}, "error: found <__media__>")).send()
    agent.explain(700)
    ask_to_compact()
    agent.explain(700)
    assert "make check" in server.seen[-1].text


def window_proved(agent, server):
    server.engine.routes.clear()
    agent.add_user("Fix the parser.")
    while not server.refused:
        agent.read(700)
    assert status()["n_ctx"] == WINDOW


def under_lcs_run(agent, server):
    """The store has the run, and its opening for a warm start."""
    earlier.summarised(agent, server)


def everything(agent, server):
    agent.options["tools"] += mcp_tools("wiki", 2, 700)
    agent.system = f"{earlier.RULES}\nPlan only."
    finish_a_task(agent, "Fix the parser.", 500)
    lcs("clear")
    finish_a_task(agent, "Fix the lexer.", 500)
    lcs("pin", "Staging is read-only.")
    summarise(agent, server, "The port is 80.")
    earlier.correct("The port is 8443.")
    agent.read(700)
    summarise(agent, server, "The port is 81.")
    lcs("compact", "--undo")
    for task in range(3):
        finish_a_task(agent, f"Look at part {task}.", 900)
    compactions = status()["compactions"]
    for _ in range(10):
        agent.read(400)
    assert status()["compactions"] > compactions
    agent.system = f"{earlier.RULES}\nYou may edit files."
    agent.add_calls(("wiki_0", {"path": "home"}, with_an_image("Page one."))).send()
    agent.add_calls(("bash", {"command": "lcs recall f3"}, "lcs: command not found")).send()
    for _ in range(3):
        agent.add_calls(("bash", {"command": "pytest"}, "1 failed")).send()


def record(story, api, folder):
    with tempfile.TemporaryDirectory() as state, closing(Scripted(StandIn(WINDOW))) as server:
        os.environ["LITTLE_CODER_STATE_DIR"] = state
        settings = {} if story in (earlier.idle_work, under_lcs_run) else {"LITTLE_CODER_NO_IDLE_WORK": "1"}
        wrapped = {"command": "pi", "folder": "/shop"} if story is under_lcs_run else None
        with closing(Proxy(server.url, wrapped, **settings)) as proxy:
            agent = Agent(proxy.url, api, tools=tools_of("pi"))
            branches = story(agent, server) or [agent]
            saved = {"status": status(), "headers": branches[0].headers, "next": []}
            saved["server"] = {"url": server.url, "routes": sorted(server.engine.routes)}
            saved["commands"] = {name: lcs(name).stdout for name in ("pin", "context", "log")}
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


EARLIER = """folded dropped summarised summarised_just_now summarised_twice summarised_and_folded idle_work corrected
undone cleared pins_on_two_branches compacted_at_a_fork forked note_held extra_mends clocks"""

if __name__ == "__main__":
    for api in APIS:
        for story in (everything, images, signatures):
            record(story, api, Path(sys.argv[1]))
    compactions = [
        summarised_in_batches,
        digested,
        reasoning_removed,
        shortened,
        shortened_once_read,
        compacted_by_the_agent,
    ]
    others = [cut, reasoning_as_text, under_lcs_run, slim_tools, loop_alarm, text_refused, window_proved]
    for story in [*(getattr(earlier, name) for name in EARLIER.split()), *compactions, *others]:
        record(story, CHAT, Path(sys.argv[1]))
