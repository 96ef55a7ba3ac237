"""Dropping: old outputs give way to one line each."""

import pytest

from lab.agent import Agent, filler, tools_of
from lab.apis import RESPONSES, Say
from lab.product import status
from lab.stories import with_a_shell


def test_dropping_keeps_every_reply_and_the_cache_before_it(agent, server, proxy):
    with_a_shell(agent)
    agent.send()
    while status()["compactions"] < 2:
        agent.read(700)
    last = server.seen[-1]
    assert server.of_kind("summary") == []
    assert [m for m in last.messages if m["role"] != "tool"] == [
        m for m in agent.api.as_chat(agent.body)["messages"] if m["role"] != "tool"
    ]
    assert "[Dropped: read src/file1.py (54 lines)]" in last.text
    assert last.text.count("lcs recall WORDS") == 1
    assert last.messages[-1]["content"] == agent.messages[-1]["content"]
    assert last.prompt <= 8192 * 0.55
    assert last.cached > 500
    assert len(proxy.saying("by dropping old outputs")) == 2


def test_when_dropping_is_not_enough_the_summary_sees_the_outputs(agent, server):
    with_a_shell(agent)
    while not server.of_kind("summary"):
        agent.add_reads(300).messages[-2]["content"] = "Hm. " * 300
        agent.send()
    assert "f1 1 " in server.of_kind("summary")[0].text
    assert status()["compactions"] == 1


def test_without_a_summary_dropping_comes_before_a_digest(agent, server):
    with_a_shell(agent)
    server.summary = Say("")
    while server.seen == [] or not status()["compactions"]:
        agent.add_reads(300).messages[-2]["content"] = "Hm. " * 300
        agent.send()
    assert "[Dropped: " in server.seen[-1].text
    assert "No summary could be written" not in server.seen[-1].text


def test_a_dropped_command_says_how_it_ended(agent, compact):
    with_a_shell(agent)
    agent.add_calls(
        ("bash", {"command": "pytest -q"}, f"{filler(300)}\n1 failed, 9 passed\n\nCommand exited with code 1")
    )
    assert 'pytest -q: failed, exit code 1: "1 failed, 9 passed"' in compact(agent.as_("pi"))


def test_a_message_that_came_with_an_output_is_kept(agent, compact):
    with_a_shell(agent)
    queued = "<system-reminder>The user sent the following message: Use tabs.</system-reminder>"
    assert "Use tabs." in compact(agent.as_("Claude Code").add_calls(("Read", {}, f"{filler(300)}\n\n{queued}")))


@pytest.mark.parametrize("way", ["dropped", "shortened"])
def test_a_custom_call_that_is_shortened_is_still_a_patch(proxy, server, way):
    patch = f"*** Begin Patch\n*** Add File: a.py\n{filler(1500 if way == 'dropped' else 9000)}\n*** End Patch"

    class CustomCalls(type(RESPONSES)):
        """codex gives `apply_patch` its input as a plain string."""

        def from_chat(self, chat):
            body = super().from_chat(chat)
            _, call, result, *_ = body["input"]
            del call["arguments"]
            call.update(type="custom_tool_call", input=patch)
            result.update(type="custom_tool_call_output")
            return body

    def answer_by_size(handler, seen):
        return handler.send_json(200, RESPONSES.whole(Say("Fine, so far."), len(seen.raw) // 3, 0))

    server.intercept, server.engine.routes = answer_by_size, {"/props"}
    agent = Agent(proxy.url, CustomCalls(), tools=tools_of("codex"), stream=False).add_user("Write it.")
    agent.add_calls(("apply_patch", {}, "Success. Updated the following files:\nA a.py")).send()
    while way == "dropped" and not status()["compactions"]:
        agent.add_calls(("exec_command", {"cmd": f"cat b{len(agent.messages)}.py"}, filler(600))).send()

    [call] = [item for item in server.seen[-1].body["input"] if item["type"] == "custom_tool_call"]
    assert call["input"].startswith("*** Begin Patch\n*** Add File: a.py\n")
    assert call["input"].endswith("\n*** End Patch")
    assert len(call["input"]) < len(patch) / 2


@pytest.mark.every_api
def test_calls_that_share_an_id_keep_their_own_results_through_a_drop(proxy, server, api):
    agent = Agent(proxy.url, api).as_("pi").add_user("Go.")
    failure = f"{filler(900)}\nno rule\n\nCommand exited with code 2"
    agent.add_calls(("bash", {"command": "make a"}, f"{filler(900)}\nbuilt"), ("bash", {"command": "make b"}, failure))
    reply, first, second = agent.messages[-3:]
    reply["tool_calls"][1]["id"] = second["tool_call_id"] = first["tool_call_id"]
    agent.add_reads(2400).add_reads(2400).add_reads(400).send()
    stubs = [message["content"] for message in server.seen[-1].messages if message["role"] == "tool"]
    assert 'from make a: "built"' in stubs[0]
    assert 'from make b: failed, exit code 2: "no rule"' in stubs[1]
