"""Side requests, such as one for a title: they are counted, and leave the conversation alone."""

import copy

import pytest

from lab.agent import Agent, filler, tool
from lab.product import Proxy, conversations, lcs, status, totals
from lab.stories import after_a_summary, shows_file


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
    agent = after_a_summary(Agent(proxy.url, headers={"x-session-id": "a"}), server)
    before, agent.url = status(), keep(Proxy(server.url)).url
    Agent(agent.url, system="Write a title.", tools=None, headers=agent.headers).ask("Go.")
    assert status() == before
    agent.read(10)
    assert totals() == server.totals([seen for seen in server.seen if seen.kind != "plain"])


def test_a_side_request_gets_the_edits_but_starts_no_compaction(agent, server):
    memory, suggestion = copy.deepcopy(after_a_summary(agent, server)), copy.deepcopy(agent)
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


@pytest.mark.parametrize("headers", [{}, {"x-session-id": "a"}])
@pytest.mark.parametrize("order", [1, -1], ids=["title first", "title last"])
def test_a_title_request_is_counted_and_is_no_conversation(proxy, server, headers, order):
    title = Agent(proxy.url, system="You are a title generator.", tools=None, headers=headers).add_user("Go.")
    for agent in [title, Agent(proxy.url, headers=headers).add_user("Go.")][::order]:
        agent.send()
    [listed], [asked] = conversations(), server.of_kind("plain")
    assert listed["side_requests"] == 1
    assert listed["side_input"] == asked.fresh
    assert listed["side_output"] == asked.output
    assert totals() == server.totals(server.of_kind("turn"))
    lcs("forget", listed["id"])
    assert conversations() == []


@pytest.mark.idle
def test_a_side_request_stores_no_edit(agent, server):
    agent.ask("Go.")
    agent.read(2500)
    agent.read(2500)
    side = agent.fork().add_user(f"[SUGGESTION MODE: what might the user type?]\n{filler(3500)}")
    side.send()
    assert not shows_file(server, 1), "it had to be compacted to fit"

    agent.ask("Thanks.")
    assert shows_file(server, 1)
    assert shows_file(server, 2)
