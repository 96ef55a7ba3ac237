"""`lcs clear`, and the agent's own clear."""

import pytest

from lab.agent import Agent
from lab.product import lcs, status
from lab.steering import summarise_wrongly
from lab.stories import with_nothing_to_free


def test_clear_zeroes_and_rearms_at_once_and_cuts_the_next_request(proxy, server, api):
    agent = with_nothing_to_free(proxy, api)
    lcs("clear")
    assert status()["line"] == "?/8.2k (auto)  tiny"
    agent.ask("Something new.")
    agent.read(50)
    assert [message["role"] for message in server.seen[-1].messages] == ["system", "user", "assistant", "tool"]
    assert server.seen[-1].messages[1]["content"] == "Something new."
    assert status()["input"] == server.totals(server.seen[-2:])["input"]
    assert proxy.saying("rearmed")
    while not server.of_kind("summary"):
        agent.explain(1500)
    assert "line 1 " not in server.seen[-1].text
    assert "src/file1.py" not in server.seen[-1].text


def test_clear_does_not_bring_back_what_a_compaction_dropped(agent, server):
    agent.ask("Go.")
    while not server.of_kind("summary"):
        agent.explain(1500)
    lcs("clear")
    agent.read(50)
    assert server.seen[-1].messages[1]["content"] == "Go."
    assert "f1 1 " not in server.seen[-1].text


def test_the_agents_own_clear_is_a_new_armed_conversation(proxy, server, api):
    with_nothing_to_free(proxy, api)
    Agent(proxy.url, api).ask("Afresh.")
    assert status()["watchdog"] == "armed"
    assert status()["input"] == server.seen[-1].fresh


@pytest.mark.parametrize("command", [["compact"], ["compact", "--undo"]], ids=" ".join)
def test_right_after_a_clear_there_is_nothing_to_compact_or_take_back(agent, server, command):
    summarise_wrongly(agent, server)
    agent.read(1200)
    lcs("clear")
    lcs(*command, expect=1)
    assert "compaction pending" not in status()["line"]
    agent.ask("Something new.")
    assert "Build the shop." not in server.seen[-1].text
    assert len(server.of_kind("summary")) == 1


def test_an_undo_stops_at_a_clear(agent, server):
    summarise_wrongly(agent, server)
    lcs("clear")
    agent.ask("Something new.")
    lcs("compact", "--undo", expect=1)
    agent.ask("And now?")
    assert "Build the shop." not in server.seen[-1].text
