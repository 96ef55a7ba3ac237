"""Compaction: it keeps a long run going, and holds for as long as its history does."""

import json

import pytest

from lab.agent import Agent
from lab.product import Proxy, ask_to_compact, lcs, status, totals
from lab.steering import compact_and_go_on
from lab.stories import build_the_shop, run_until_compacted
from littlecoder_status.watchdog.prompts import DO_NOT_GUESS


def test_a_run_that_outgrows_the_window_goes_on(agent, server, proxy):
    agent.ask("Fix the parser.")
    for _ in range(20):
        agent.explain(700)
    summaries, last = server.of_kind("summary"), server.seen[-1]
    assert server.refused == []
    assert status()["compactions"] == len(summaries) == len(proxy.saying("Compacted the history from 8")) >= 2
    # A real server has the newest reply in its cache, as it wrote it. The stand-in has to read those 700 tokens.
    assert min(summary.cached / (summary.prompt - 700) for summary in summaries) >= 0.95
    assert max(turn.prompt for turn in server.of_kind("turn")) < 0.8 * 8192
    for part in ["Fix the parser.", "SCRIPTED SUMMARY", DO_NOT_GUESS, *(f"src/file{n}.py" for n in range(1, 21))]:
        assert part in json.dumps(last.messages)
    assert totals() == server.totals()


def test_edits_and_totals_survive_a_restart(keep, agent, server, proxy):
    agent.ask("Go.")
    agent.read(9000)
    before = run_until_compacted(agent, server, size=1500)
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    agent.read(50)
    assert server.seen[-1].cached == before.prompt
    assert status()["compactions"] == 1
    assert status()["trims"] == 1
    assert totals() == server.totals()


def test_a_compaction_falls_away_on_a_rewind(agent, server):
    agent.ask("Go.")
    run_until_compacted(agent, server, size=1500)
    del agent.messages[3:]
    agent.ask("Try another way.")
    assert server.seen[-1].asked == agent.body


def test_compact_acts_at_the_next_request_and_once(agent, server, proxy):
    agent.ask("Go.")
    ask_to_compact()
    agent.read(300)
    assert proxy.saying("Did not compact")
    agent.read(300)
    ask_to_compact()
    agent.read(300)
    agent.read(300)
    assert server.kinds == ["turn", "turn", "turn", "summary", "turn", "turn"]
    assert status()["watchdog"] == "armed"


@pytest.mark.parametrize(("value", "summaries"), [(" Summary\r", 1), ("AUTO", 0), ("", 0)])
def test_the_way_to_compact_is_a_setting(keep, server, value, summaries):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH=value)).url).add_user("Go.")
    agent.read(5500)
    agent.read(1500)
    assert len(server.of_kind("summary")) == summaries


def test_another_way_is_an_error():
    assert "auto or summary" in lcs("serve", expect=1, env={"LITTLE_CODER_COMPACT_WITH": "drop"}).stderr


@pytest.mark.parametrize("way", ["auto", "summary"])
@pytest.mark.parametrize("headers", [{"x-session-id": "one"}, {}], ids=["with a session header", "without"])
def test_an_agent_that_sends_only_its_last_turns_is_not_compacted_at_every_request(keep, server, headers, way):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH=way)).url, headers=headers)
    agent.ask("Read every file.")
    for n in range(40):
        agent.add_reads(700)
        call, result = agent.messages[-2:]
        call["tool_calls"][0]["id"] = result["tool_call_id"] = f"call_{n}"  # as a server that makes up no random ids
        del agent.messages[1:-20]
        agent.send()
    assert server.refused == []
    assert len(server.of_kind("summary")) <= 5
    assert status()["compactions"] <= 5


def test_a_compaction_that_falls_away_is_told_of(agent, server):
    agent.ask("Build the shop.")
    agent.read(900)
    rewound = agent.fork()
    agent.read(900)
    compact_and_go_on(agent, server, "The shop has a cart.")
    rewound.ask("Take another way.")
    assert "The shop has a cart." not in server.seen[-1].text
    assert "no longer applies" in lcs("log").stdout


def test_a_compaction_holds_or_is_told_of_when_the_last_answer_is_not_sent_back(agent, server):
    build_the_shop(agent)
    lcs("compact")
    agent.read(300)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text or "no longer applies" in lcs("log").stdout


def test_a_message_that_is_taken_back_after_a_compaction_leaves_no_trace(agent, server):
    agent.add_user("Go.").add_explanation(1500).add_explanation(1500).explain(300)
    ask_to_compact()
    agent.ask("Delete the old tables.")
    assert server.of_kind("summary")
    agent.messages[-1]["content"] = "Keep the old tables."
    agent.send()
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert "Delete" not in server.seen[-1].text
