"""What the store holds, and `lcs forget`. Nothing stays that the user has deleted."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import CHAT, Say, reply_in
from lab.marks import windows_lacks
from lab.product import Proxy, ask_to_compact, conversations, lcs
from lab.stories import after_a_summary


@windows_lacks("file modes")
def test_the_store_is_private(agent, state):
    agent.ask("Go.")
    assert {path.stat().st_mode & 0o777 for path in state.iterdir()} == {0o600}


def test_the_store_holds_no_key_and_no_whole_prompt(proxy, server, state):
    agent = Agent(proxy.url, CHAT, headers={"authorization": "Bearer SECRET-KEY"})
    after_a_summary(agent, server)
    for path in state.iterdir():
        assert b"SECRET" not in path.read_bytes()
        assert b"f1 100 " not in path.read_bytes()


def is_stored(state, text):
    return any(text.encode() in path.read_bytes() for path in state.iterdir())


@pytest.mark.parametrize(
    ("wrapped", "own", "helpers"),
    [
        (None, {"x-session-id": "a"}, {"x-session-id": "b", "x-parent-session-id": "a"}),
        (
            None,
            {"session-id": "a"},
            {"session-id": "b", "x-openai-subagent": "review", "x-codex-parent-thread-id": "a"},
        ),
        ({"command": "qwen"}, {}, {}),
    ],
    ids=["opencode", "codex", "no header"],
)
def test_forget_takes_the_sub_agents_with_it(keep, server, state, wrapped, own, helpers):
    proxy = keep(Proxy(server.url, wrapped))
    Agent(proxy.url, headers=own).ask("The main task.")
    main = conversations()[0]["id"]
    Agent(proxy.url if own else keep(Proxy(server.url)).url, system="Unrelated.").ask("Somebody else's.")
    Agent(proxy.url, system="You explore.", headers=helpers, tools=[tool("ls")]).ask("Find the SECRET.")
    assert is_stored(state, "SECRET")
    lcs("forget", main)
    assert not is_stored(state, "SECRET")
    assert [row["title"] for row in conversations()] == ["Somebody else's."]


def test_a_printed_handover_stays_nowhere(agent, server, state):
    server.summary = Say("The password is SECRET.")
    agent.add_user("Go.").add_reads(900).read(900)
    assert "SECRET" in lcs("handover").stdout
    assert not is_stored(state, "SECRET")


def test_a_token_in_a_command_is_stored_until_it_is_forgotten_but_is_in_no_report(agent, server, state):
    curl = ("bash", {"command": "curl -H 'Authorization: Bearer SECRET1' localhost"}, filler(9000))
    agent.as_("pi").add_user("Use SECRET0.").add_calls(curl).send()
    for _ in range(3):
        agent.add_calls(("bash", {"command": "env SECRET2=1 env"}, f"{filler(300)}\nTOKEN=SECRET3")).send()
    agent.messages[2]["content"] = "SECRET4"
    agent.read(10)
    ask_to_compact()
    agent.read(10)
    server.intercept = lambda handler, _: handler.send_json(401, {"error": {"message": "Bad key SECRET5"}})
    agent.read(10, expect=401)
    assert "SECRET" not in lcs("report", "--output", "-").stdout
    assert "SECRET1" in lcs("report", "--with-text", "--output", "-").stdout
    assert is_stored(state, "SECRET1")
    lcs("forget", conversations()[0]["id"])
    assert not is_stored(state, "SECRET")


@pytest.mark.parametrize("by_age", [False, True])
def test_forget_leaves_no_trace_and_spares_the_rest(two_conversations, state, by_age):
    lcs("forget", expect=2)
    assert (
        lcs("forget", *(["--older-than", "7d"] if by_age else [two_conversations[1]])).stdout
        == "Forgot 1 conversation.\n"
    )
    assert [row["id"] for row in json.loads(lcs("usage", "--json").stdout)] == two_conversations[:1]
    assert not any(b"script" in path.read_bytes() for path in state.iterdir())


def test_forgetting_during_a_summary_leaves_nothing(agent, server, state):
    agent.add_user("Go.").explain(5500)
    begun, forgotten = threading.Event(), threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and (begun.set() or not forgotten.wait(30))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(agent.add_reads(1200).send)
        assert begun.wait(30)
        lcs("forget", conversations()[0]["id"])
        forgotten.set()
    assert reply_in(agent.api, answer.result()).text == "All done."
    assert conversations() == []
    assert not any(b"SCRIPTED SUMMARY" in path.read_bytes() for path in state.iterdir())


@pytest.mark.parametrize("system", ["You are a title generator.", "Name this chat."])
@pytest.mark.parametrize("order", ["title new", "new other title"])
def test_forget_takes_a_title_request_that_came_beside_another_conversation(proxy, state, system, order):
    Agent(proxy.url).ask("The one before.")
    task = "Rotate the SECRET key on staging."
    requests = {
        "title": Agent(proxy.url, system=system, tools=None).add_user(f"For this message:\n{task}"),
        "new": Agent(proxy.url).add_user(task),
        "other": Agent(proxy.url).add_user("Somebody else's."),
    }
    for name in order.split():
        requests[name].send()
    [owner] = [row for row in conversations() if row["side_requests"]]
    assert owner["title"] == task
    assert lcs("forget", owner["id"]).stderr == ""
    assert not is_stored(state, "SECRET")


def test_forget_names_the_files_that_may_still_hold_the_text(agent, state):
    agent.ask("Go.")
    files = [state / "lcs.log.1", state / "lcs.sqlite3.damaged-1", state / "lcs.sqlite3.damaged-1-wal"]
    for file in files:
        file.write_text("Go.")
    said = lcs("forget", conversations()[0]["id"]).stderr
    assert [line.split()[1] for line in said.splitlines()] == [str(file) for file in files]


def test_forget_names_a_fork_and_the_sub_agents_that_had_no_header(proxy, server):
    main = Agent(proxy.url, headers={"x-session-id": "a"})
    server.script.append(Say(calls=[("call_a1b2c3d4e5f6a7b8c9d0e1f2", "read", {"path": "a"})]))
    main.ask("The main task.")
    for task in ("First helper.", "Second helper."):
        Agent(proxy.url, system="You explore.", tools=[tool("ls")]).ask(task)
    main.add_results("Found.").send()
    Agent(proxy.url).ask("Unrelated.")
    main.fork(headers={"x-session-id": "b"}).ask("Another way.")
    fork, unrelated, original, *helpers = (row["id"] for row in conversations())
    said = lcs("forget", original).stderr
    assert [other for other in (fork, *helpers) if f"`lcs forget {other}`" not in said] == [], said
    assert unrelated not in said
    assert len(conversations()) == 4
