import copy
import json

import pytest

from lab.agent import Agent, tool
from lab.apis import CHAT, Say
from lab.product import Proxy, ask_to_compact, status, totals


def compacted(agent, server, task="Go."):
    agent.ask(task)
    agent.explain(5500)
    agent.read(1500)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    return agent


def test_what_agents_change_between_turns_keeps_the_conversation(agent, server):
    compacted(agent, server, "<system-reminder>Monday</system-reminder>Go.")
    agent.system += " Today is Tuesday."
    agent.messages[0]["content"] = [{"type": "text", "text": "<system-reminder>Tuesday</system-reminder>Go."}]
    function = agent.messages[1]["tool_calls"][0]["function"]
    function["arguments"] = json.dumps(json.loads(function["arguments"]), indent=1)
    agent.messages[2]["content"] = "[Old tool result content cleared]"
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert len(server.of_kind("summary")) == 1
    assert totals() == server.totals()


@pytest.mark.parametrize("at", [0, 2], ids=["words", "output"])
def test_a_summary_never_reaches_a_look_alike_whose_replies_prove_nothing(agent, server, at):
    agent.counts_calls = True
    twin = copy.deepcopy(compacted(agent, server))
    twin.messages[at]["content"] = "Something else. " * 50
    server.summary = Say("The twin's own summary.")
    twin.send()
    assert "SCRIPTED SUMMARY" not in server.seen[-1].text


def test_two_conversations_with_one_opening_are_told_apart_by_their_replies(proxy, server, api):
    server.script.extend([Say("First answer."), Say("A second, much longer answer.")])
    one, other = Agent(proxy.url, api), Agent(proxy.url, api)
    one.ask("Go.")
    other.ask("Go.")
    one.add_user("More.", after="First answer.").send()
    assert totals() == server.totals(server.seen[0::2])
    other.add_user("More.", after="A second, much longer answer.").send()
    assert totals() == server.totals(server.seen[1::2])


def test_a_header_names_the_conversation(proxy, server):
    Agent(proxy.url, headers={"x-session-id": "a"}).ask("Go.")
    Agent(proxy.url, headers={"x-session-id": "b"}).ask("Go.")
    Agent(proxy.url, headers={"X-Session-Id": "a"}).ask("Another opening.")
    assert totals() == server.totals(server.seen[0::2])


def test_a_request_without_tools_does_not_take_over_the_line(agent, proxy, server, api):
    agent.ask("Go.")
    before = status()
    Agent(proxy.url, api, system="Write a title.", tools=None).ask("Go.")
    assert status() == before


def test_a_title_asked_first_under_the_same_id_is_not_the_conversation(proxy, server):
    Agent(proxy.url, system="Write a title.", tools=None, headers={"x-session-id": "a"}).ask("Title this.")
    Agent(proxy.url, headers={"x-session-id": "a"}).ask("Go.")
    assert totals() == server.totals(server.seen[1:])


def test_a_title_asked_under_the_same_id_after_a_restart_leaves_the_conversation_alone(keep, proxy, server):
    agent = compacted(Agent(proxy.url, headers={"x-session-id": "a"}), server)
    before, agent.url = status(), keep(Proxy(server.url)).url
    Agent(agent.url, system="Write a title.", tools=None, headers=agent.headers).ask("Go.")
    assert status() == before
    agent.read(10)
    assert totals() == server.totals([seen for seen in server.seen if seen.kind != "plain"])


def test_a_side_request_gets_the_edits_but_starts_no_compaction(agent, server):
    memory, suggestion = copy.deepcopy(compacted(agent, server)), copy.deepcopy(agent)
    before = status()
    memory.system, memory.options["tools"] = "Extract memories.", [tool("remember")]
    memory.read(4500)
    suggestion.ask("[SUGGESTION MODE: Suggest what the user might type next.]")
    assert all("SCRIPTED SUMMARY" in seen.text for seen in server.seen[-2:])
    assert len(server.of_kind("summary")) == 1
    assert status() == before


def test_a_change_of_mode_is_no_side_request(agent, server):
    agent.system = "You are a coding agent with a long system prompt, as real ones have. Tools: read, edit."
    agent.add_user("Go.").read(10)
    agent.system, agent.options["tools"] = agent.system.replace(", edit", ""), [tool("read")]
    agent.ask("Plan it first.")
    assert totals() == server.totals()


@pytest.mark.parametrize("size", [700, 3000])
def test_another_agent_that_carries_a_conversation_on_comes_to_be_watched(agent, server, size):
    agent.add_user("Go.").read(10)
    agent.system, agent.options["tools"] = "You are a reviewer.", [tool("read")]
    for _ in range(15):
        agent.read(size)
    assert status()["compactions"] > 0
    assert server.refused == []


def test_a_chat_without_tools_is_a_conversation_when_it_is_alone(proxy, server, api):
    agent = Agent(proxy.url, api, tools=None)
    for n in range(12):
        agent.add_user(f"Question {n}", after="word " * 800).send()
    assert status()["compactions"] == 1
    ask_to_compact()
    agent.ask("One more question.")
    assert server.refused == []
    assert "tool_choice" not in server.of_kind("summary")[0].body


def test_the_store_is_private_and_holds_no_key_and_no_whole_prompt(proxy, server, state):
    agent = Agent(proxy.url, CHAT, headers={"authorization": "Bearer SECRET-KEY"})
    compacted(agent, server)
    for path in state.iterdir():
        assert path.stat().st_mode & 0o777 == 0o600
        assert b"SECRET" not in path.read_bytes()
        assert b"f1 100 " not in path.read_bytes()
