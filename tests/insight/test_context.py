"""`lcs context`: what fills the window."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from lab.agent import Agent, filler, tool, tools_of
from lab.apis import RESPONSES
from lab.product import Proxy, ask_to_compact, lcs, status
from littlecoder_status.paths import store_path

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
    assert server.seen[-1].text.count(filler(200, "pin")) == 1
    assert "Told the model which pins hold now." in lcs("log").stdout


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


def wordy(name, size=200):
    made = tool(name, "query")
    made["function"]["description"] = f"Does one thing. {filler(size)}"
    return made


def context():
    return json.loads(lcs("context", "--json").stdout)


def groups():
    return {group["name"]: group for group in context()["tool_groups"]}


def names(group, key="name"):
    return {one["name"] for one in group["tools"] if one[key]}


class Codex(Agent):
    """It also offers tools that are no functions."""

    @property
    def body(self):
        body = super().body
        members = [{"type": "function", **wordy(name, 2000)["function"]} for name in ("navigate", "click")]
        body["tools"] += [{"type": "namespace", "name": "mcp__browser__", "tools": members}, {"type": "web_search"}]
        return body


@pytest.mark.every_api
def test_tools_are_grouped_by_server_or_prefix_and_add_up(proxy, api):
    own = ["read_file", "read_notes", "web_fetch"]
    tools = [tool(name, "path") for name in [*own, "github_get_issue", "github_fork", "mcp__my_db__query"]]
    Agent(proxy.url, api, tools=tools).add_user("Go.").add_calls(("github_fork", {}, "Forked.")).send()
    assert {name: names(group) for name, group in groups().items()} == {
        None: set(own),
        "github": {"github_get_issue", "github_fork"},
        "my_db": {"mcp__my_db__query"},
    }
    assert sum(group["tokens"] for group in groups().values()) == pytest.approx(context()["parts"]["tools"], abs=3)
    assert context()["suggested_n_ctx"] is None
    shown = lcs("context").stdout
    assert "github: 2 tools\n            never called: get_issue\n" in shown
    assert not any(word in shown for word in ("shrunk", "dropped", "would serve"))


@pytest.mark.every_api
def test_it_tells_which_tools_are_shrunk_and_what_that_saved(keep, proxy, server, api):
    tools = [*tools_of("opencode"), wordy("notes_search", 4000), wordy("notes_list", 50)]
    Agent(keep(Proxy(server.url, LITTLE_CODER_NO_SLIM_TOOLS="1")).url, api, tools=tools).ask("Go.")
    assert groups()["notes"]["saved_tokens"] == 0
    Agent(proxy.url, api, tools=tools).ask("Do.")
    whole, small = server.of_kind("turn")
    assert names(groups()["notes"], "form") == {"notes_search"}
    assert groups()["notes"]["saved_tokens"] == pytest.approx(whole.prompt - small.prompt, rel=0.25)
    assert "k: search\n" in lcs("context").stdout


def test_a_call_still_counts_after_a_compaction(agent):
    agent.add_user("Go.").add_calls(("edit", {"path": "a.py"}, "Edited.")).read(1000)
    ask_to_compact()
    agent.read(10)
    assert context()["handover"]
    assert names(groups()[None], "called") == {"read", "edit"}


def test_tools_that_llama_server_drops_take_no_tokens(proxy):
    Codex(proxy.url, RESPONSES, system=filler(2200, "rule")).ask("Go.")
    assert names(groups()["browser"], "dropped") == {"navigate", "click"}
    assert names(groups()[None], "dropped") == {"web_search"}
    assert groups()["browser"]["tokens"] == 0
    assert context()["parts"]["system"] == pytest.approx(2200, rel=0.1)
    assert "0  browser: 2 tools\n            dropped by llama-server" in lcs("context").stdout
    assert "The largest tools are read" in lcs("why").stdout
    assert "navigate" not in lcs("why").stdout + str(context()["largest"])


def test_nothing_is_said_to_be_dropped_by_a_server_that_we_do_not_know(proxy, server):
    server.engine.routes.clear()
    Codex(proxy.url, RESPONSES).add_user("Go.").add_calls(("click", {}, "Clicked.")).send()
    assert groups()["browser"]["tokens"] > 0
    assert names(groups()["browser"], "called") == {"click"}
    assert "dropped" not in lcs("context").stdout


def test_the_window_that_is_named_does_serve(keep, proxy, server):
    Agent(proxy.url, system=filler(4500, "rule")).ask("Go.")
    assert context()["suggested_n_ctx"] == 16384
    assert "`-c 16384`" in lcs("context").stdout
    server.engine.window = 16384
    Agent(keep(Proxy(server.url)).url, system=filler(4500, "rule")).ask("Again.")
    assert context()["suggested_n_ctx"] is None


@pytest.mark.parametrize("servers", [4, 61])
def test_it_stays_short_with_122_tools(proxy, server, servers):
    server.engine.window = 32768
    tools = [wordy(f"server{n % servers}_do_thing_{n}", 60) for n in range(122)]
    Agent(proxy.url, tools=tools).add_user("Go.").add_calls(("server0_do_thing_0", {}, "Done.")).send()
    lines = lcs("context").stdout.partition("by MCP server or prefix:")[2].splitlines()
    assert 8 < len(lines) < 32
    assert max(map(len, lines)) <= 100
    assert sum(len(group["tools"]) for group in groups().values()) == 122


def test_the_tools_are_still_listed_after_a_compaction_between_two_requests(agent):
    agent.add_user("Go.").add_explanation(900).add_explanation(900).explain(900)
    lcs("compact")
    assert set().union(*map(names, groups().values())) == {"read", "edit"}


def test_the_names_of_tools_stay_text(proxy):
    odd = "\x1b]0;owned\x07\x9b\u202e"
    Agent(proxy.url, tools=[tool("read"), tool(odd), tool(f"mcp__{odd}__x")]).add_user("Go.").read(10)
    shown = lcs("context", color=True).stdout
    assert "owned: 1 tool" in shown
    assert not set(shown + str(list(groups()))) & set("\x1b\x07\x9b\u202e")


def test_contents_that_an_earlier_version_stored_still_show(agent):
    agent.ask("Go.")
    parts = context()["parts"]
    with closing(sqlite3.connect(store_path())) as database, database:
        database.execute("UPDATE conversations SET contents = json_remove(contents, '$.tools', '$.called')")
    assert context()["parts"] == parts
    assert context()["tool_groups"] is None
    assert "The largest items" in lcs("context").stdout
