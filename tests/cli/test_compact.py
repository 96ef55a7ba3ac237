"""`lcs compact`, with `--undo` and `--cancel`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.agent import Agent, prose
from lab.apis import Say
from lab.product import ask_to_compact, eventually, lcs, status, totals
from lab.stories import ready_to_compact


@pytest.mark.every_api
def test_compact_acts_now_and_says_what_it_freed(agent, server):
    ready_to_compact(agent)
    done = lcs("compact")
    assert "which freed 2." in done.stdout
    assert status()["context_percent"] < 15
    agent.ask("Next.")
    assert server.kinds == ["turn", "summary", "turn"]
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert totals() == server.totals()


def test_a_message_that_comes_during_a_compaction_gets_it(agent, server):
    ready_to_compact(agent)
    release = threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and not release.wait(30)
    with ThreadPoolExecutor() as pool:
        compacting = pool.submit(lcs, "compact")
        eventually(lambda: server.of_kind("summary"))
        with agent.add_user("Next.").open() as answer:
            release.set()
            answer.read()
        assert "Compacting…" in compacting.result().stderr
    assert server.kinds == ["turn", "summary", "turn"]
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


def test_while_the_model_is_at_work_a_compaction_is_pending_and_can_be_cancelled(agent, server):
    ready_to_compact(agent)
    release = threading.Event()
    server.intercept = lambda *_: not release.wait(30)
    with ThreadPoolExecutor() as pool:
        pool.submit(agent.read, 10)
        eventually(lambda: len(server.of_kind("turn")) == 2)
        assert "As the model is at work" in lcs("compact").stdout
        release.set()
    assert "compaction pending" in lcs("status").stdout
    assert "Cancelled" in lcs("compact", "--undo").stdout
    agent.read(10)
    assert "pending" not in lcs("status").stdout
    assert server.of_kind("summary") == []


def test_compact_after_a_refused_turn_has_that_turns_history(agent, server):
    ready_to_compact(agent)
    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_json(429, {})
    agent.add_reads(900).read(900, expect=429)
    server.intercept = lambda *_: False
    lcs("compact")
    agent.send()
    assert "f3 1 " in server.of_kind("summary")[0].text
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


def test_a_compaction_that_gets_no_summary_changes_nothing(agent, server):
    ready_to_compact(agent)
    server.summary = Say("")
    assert "the model gave no text" in lcs("compact", expect=1).stderr
    agent.read(10)
    assert server.seen[-1].asked == agent.body


def test_without_a_proxy_a_compaction_waits(agent, stop):
    ready_to_compact(agent)
    stop()
    assert "no running proxy" in lcs("compact").stdout
    assert "compaction pending" in status()["line"]


@pytest.mark.parametrize("way", ["summary", "fold"])
def test_undo_gives_the_history_back(agent, server, way):
    ready_to_compact(agent)
    assert "no compaction" in lcs("compact", "--undo", expect=1).stderr
    if way == "summary":
        lcs("compact")
    else:
        agent.add_reads(2200).add_reads(2000).ask("Next.")
        assert status()["compactions"] == 1
    said = lcs("compact", "--undo").stdout
    assert ("past the threshold" in said) == (way == "fold")
    assert "no compaction" in lcs("compact", "--undo", expect=1).stderr
    server.engine.window *= 2
    agent.ask("And now?")
    assert server.seen[-1].asked == agent.body
    assert "Took back" in lcs("log").stdout


def test_undo_is_refused_if_the_history_would_not_fit(agent, server):
    ready_to_compact(agent)
    lcs("compact")
    agent.add_user("Next.").read(5500)
    before = server.seen[-1].messages
    assert "not fit" in lcs("compact", "--undo", expect=1).stderr
    agent.read(1)
    assert server.seen[-1].messages[: len(before)] == before


@pytest.mark.parametrize("steps_before", [1, 3])
def test_compact_while_a_tool_runs_keeps_the_latest_message_whole(agent, server, steps_before):
    lines = [f"The field f{n} of an order must be checked before it is saved." for n in range(130)]
    agent.add_user("\n".join(["Build this:", *lines]))
    for _ in range(steps_before):
        agent.add_reads(400)
    step = Say(calls=[("call_that_runs", "read", {"path": "order.py"})])
    agent.add_reads(900)
    server.script.append(step)
    agent.send()

    lcs("compact")
    agent.add_results("pass")
    agent.send()

    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert sum(line in server.seen[-1].text for line in lines) == 130


def short_chat(agent):
    for text in ("Hello.", "What is in this folder?", "Thanks."):
        agent.ask(text)
    return agent


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize("is_foreseeable", [True, False])
def test_a_compaction_that_would_free_nothing_changes_nothing(proxy, agent, server, is_foreseeable, is_pending):
    if is_foreseeable:
        short_chat(agent)
    else:
        agent.add_user("Go.").add_reads(400).read(10)
        server.summary = Say(prose(500))
    if is_pending:
        ask_to_compact()
    else:
        assert "would be no shorter" in lcs("compact", expect=1).stderr
    agent.ask("Next.")
    assert server.seen[-1].asked == agent.body
    assert len(proxy.saying("would be no shorter")) == is_pending
    assert len(server.of_kind("summary")) == (0 if is_foreseeable else 1)
    assert status()["compactions"] == 0
    assert "pending" not in status()["line"]


def test_opencodes_compact_gets_a_handover_however_short_the_history(proxy, server):
    headers = {"x-session-id": "a"}
    short_chat(Agent(proxy.url, headers=headers).as_("opencode"))
    asking = Agent(proxy.url, system="You are a summarization assistant.", tools=None, headers=headers)
    asking.ask("Summarise the conversation.")
    assert "What is in this folder?" in asking.reply.text
