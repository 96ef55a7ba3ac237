"""`lcs context`, `lcs log`, and what `lcs why` and a headless run say of a run."""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import CHAT, Say
from lab.product import LCS, Proxy, ask_to_compact, conversations, lcs, status
from littlecoder_status.insight.time_spent import time_spent
from littlecoder_status.store.events import Event, EventKind
from littlecoder_status.store.records import Response
from littlecoder_status.watchdog.meter import Usage

ESCAPES = "Go \x1b]0;owned\x07\x1b[2J\x9b on."


def test_the_parts_add_up_and_the_largest_is_named(proxy, server, api, state):
    agent = Agent(proxy.url, api, system=filler(1000, "rule")).add_user(filler(500, "task"))
    agent.add_reads(2000).read(300)
    shown = json.loads(lcs("context", "--json").stdout)
    assert sum(shown["parts"].values()) == shown["context_tokens"] == status()["context_tokens"]
    for part, size in {"system": 1000, "words": 500, "output": 2300}.items():
        assert shown["parts"][part] == pytest.approx(size, rel=0.1)
    assert shown["handover"] is None
    assert re.search(
        r"(?s)\[S+T*W+R*O+\.+\].*largest items:\n +~2\.\dk  output  read src/file1.py", lcs("context").stdout
    )
    assert not any(b"f1 20 " in path.read_bytes() for path in state.iterdir())


def test_the_handover_is_the_one_that_the_model_got(agent, server):
    agent.add_user("Go.").read(1000)
    ask_to_compact()
    agent.read(10)
    assert json.loads(lcs("context", "--json").stdout)["handover"] == server.seen[-1].messages[1]["content"]
    del agent.messages[3:]
    agent.ask("Another way.")
    assert "Nothing in it is compacted." in lcs("context").stdout


def test_after_a_drop_each_line_that_the_model_got_is_shown(agent, server):
    agent.add_user("Go.").read(2500)
    lcs("pin", filler(200, "pin"))
    agent.read(2500)
    agent.read(1500)
    stubs = [message["content"] for message in server.seen[-1].messages if "[Dropped" in str(message["content"])]
    shown = lcs("context").stdout
    assert shown.endswith("In the place of 2 old outputs, the model got:\n\n" + "\n".join(stubs) + "\n")
    assert "# Pinned by the user\npin 1 " in shown


def test_a_compaction_just_after_a_restart_is_named_as_the_cause_of_its_miss(keep, proxy, server):
    agent = Agent(proxy.url).add_user("Go.")
    agent.read(1000)
    proxy.close()
    ask_to_compact()
    agent.url = keep(Proxy(server.url)).url
    agent.ask("More.")
    assert "lcs compacted the earlier history" in lcs("why").stdout


def test_after_a_clear_the_parts_are_unknown(agent):
    agent.ask("Go.")
    lcs("clear")
    assert json.loads(lcs("context", "--json").stdout)["parts"] is None
    assert "not known" in lcs("context").stdout


@pytest.mark.parametrize("command", [["context"], ["log"], ["why"], ["report", "--with-text", "--output", "-"]])
def test_text_stays_text(proxy, server, command):
    agent = Agent(proxy.url).add_user(ESCAPES).add_calls(("bash", {"command": ESCAPES}, filler(9000)))
    agent.send()
    ask_to_compact()
    agent.read(10)
    shown = lcs(*command, color=True).stdout
    assert "owned" in shown
    assert not set(shown) & set("\x1b\x07\x9b")


def test_the_log_has_a_line_for_each_action_with_its_reason(proxy, server):
    agent = Agent(proxy.url, tools=[tool("bash", "command")]).add_user("Go.")
    agent.messages.append({"role": "user", "content": "Now."})
    agent.read(9000)
    agent.read(5500)
    agent.read(700)
    agent.add_calls(("bash", {"command": "lcs recall f1 500"}, "")).send()
    lines = lcs("log").stdout.splitlines()
    assert [line.split()[3] for line in lines] == ["identity", "cut", "mend", "identity", "compaction", "recall"]
    assert lines[4].endswith("by dropping old outputs: it had reached the threshold.")


def test_the_log_can_be_followed(agent):
    agent.ask("Go.")
    with subprocess.Popen([LCS, "log", "--follow"], stdout=subprocess.PIPE, encoding="utf-8") as following:
        try:
            assert "new conversation" in following.stdout.readline()
            agent.read(9000)
            assert "Cut the result" in following.stdout.readline() + following.stdout.readline()
        finally:
            following.terminate()


def test_a_refusal_comes_first_in_why_and_is_in_the_report(agent, server):
    agent.ask("Go.")
    server.intercept = lambda handler, _: handler.send_json(400, {"error": {"message": "Unknown role."}})
    agent.read(10, expect=400)
    first = lcs("why").stdout.split("\n\n")[1]
    assert first.startswith("Turn 2: no reply\n  The server answered 400: Unknown role. Look at the server's log")
    assert '<rect class="refusal"' in lcs("report", "--output", "-").stdout
    assert "the server answered 400" in status()["line"]


def test_all_of_a_runs_time_is_accounted_for():
    def response(kind, start, seconds, awaits_tools=None):
        return Response(1, kind, 8192, 80, Usage(prompt_ms=2000), start + seconds, seconds, awaits_tools)

    responses = [
        response("turn", 0, 10, awaits_tools=True),
        response("summary", 40, 20),
        response("turn", 60, 5, awaits_tools=False),
        response("idle", 70, 9),
        response("turn", 175, 5),
    ]
    spent = time_spent(responses, [Event(2, EventKind.MISS, "", 500, 1.5, cause="compaction")])
    assert spent == {"reading": 4.5, "writing": 14, "compacting": 21.5, "tools": 30, "the user": 110}


@pytest.mark.parametrize(
    ("wrapped", "remedy"),
    [
        ({"command": "aider", "metered_only": True}, "/add the files at the start"),
        ({"command": "pi"}, "a rewind, or a rewrite"),
        (None, "Switch off the agent's own pruning"),
    ],
)
def test_the_remedy_fits_the_agent(keep, server, wrapped, remedy):
    agent = Agent(keep(Proxy(server.url, wrapped)).url).add_user("Go.").add_reads(500)
    agent.read(500)
    agent.messages[2]["content"] = "Other files."
    agent.read(10)
    assert remedy in lcs("why").stdout


def test_when_aiders_files_do_not_fit_they_are_named(keep, server):
    proxy = keep(Proxy(server.url, {"command": "aider", "metered_only": True}))
    Agent(proxy.url, tools=None).add_user(f"I have *added these files to the chat*\n{filler(9000)}").ask(
        "Hi", expect=400
    )
    assert proxy.saying("/drop some of them")


def test_a_heavy_start_names_the_largest_tools(proxy, server):
    server.engine.window = 4096
    server.engine.prints_tools_as_json = False  # or a signature would make it light
    Agent(proxy.url, tools=[tool("read"), tool("browser", *map(str, range(80)))]).ask("Go.")
    assert re.search(r"The largest tools are browser \(1\.\dk\), read \(\d+\)\.\n", lcs("why").stdout)


def test_a_headless_run_ends_with_a_few_lines_on_stderr(server):
    script = """
import os; from lab.agent import Agent, filler
agent = Agent(os.environ["OPENAI_BASE_URL"][:-3]).add_user("Go.")
for _ in range(4): agent.read(4000)
agent.system = filler(9000)
print(agent.read(10, expect=400).status_code)"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    command = [LCS, "run", "--upstream", server.url, "--", sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    totals, actions, *balance, error = done.stderr.splitlines()
    assert done.stdout == "400\n"
    assert totals == f"lcs: {status()['line'].replace('stopped', 'auto')}"
    assert "lcs: It made 3 compactions, 3 without a summary." in balance
    assert actions.startswith("lcs: 3 compactions, 1 refusal.")
    assert "give the server a larger window" in error


def test_a_conversation_is_named_by_the_start_of_its_id(proxy, server):
    server.reply = lambda _: Say("Hi")
    for n in range(17):  # more than there are first digits
        Agent(proxy.url, CHAT).ask(f"Task {n}.")
    ids = sorted(row["id"] for row in conversations())
    assert ids[0] in lcs("why", ids[0][:6].upper()).stdout
    shared = next(one[0] for one, other in pairwise(ids) if one[0] == other[0])
    assert "Several ids start with" in lcs("forget", shared, expect=1).stderr
