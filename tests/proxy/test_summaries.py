"""Summaries: how one is asked for, and what happens when it fails or is of no use."""

from itertools import pairwise

import pytest

from lab.agent import Agent, filler
from lab.apis import RESPONSES, Say, unfinished_stream
from lab.product import ask_to_compact, conversations, lcs, status
from lab.stories import ready_to_compact, run_until_compacted, with_a_shell
from littlecoder_status.conversation import server as served_model
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.prompts import NO_SUMMARY


@pytest.mark.parametrize(
    "reply",
    [
        Say(""),
        Say(thought="Only thoughts."),
        Say("<think>BAD thoughts, never ended"),
        Say("BAD", calls=[("c", "read", {"path": "BAD"})]),
        Say('<tool_call>\n{"name": "read", "arguments": {"path": "BAD"}}\n</tool_call>'),
        Say("Let me look.\n<function=read>BAD</function>"),
        Say('{"name": "read", "arguments": {"path": "BAD"}}'),
    ],
)
def test_an_unusable_summary_gives_way_to_the_previous_one_and_a_digest(agent, server, proxy, reply):
    agent.ask("Go.")
    run_until_compacted(agent, server, size=1500)
    server.summary = reply
    for _ in range(4):
        agent.add_explanation(1500)
    agent.explain(1500)
    text = server.seen[-1].text
    assert NO_SUMMARY in text
    assert "BAD" not in text
    assert agent.reply == Say("All done.")
    assert "SCRIPTED SUMMARY" in text
    assert f"src/file{agent.files - 1}.py" in text
    assert len(proxy.saying("No usable summary")) == 1


@pytest.mark.parametrize("fault", ["error", "silence", "death", "early end"])
def test_the_turn_goes_on_when_the_summary_request_fails(agent, server, proxy, monkeypatch, fault):
    monkeypatch.setattr(served_model, "SILENCE_SECONDS", 0.2)
    faults = {
        "error": lambda handler: handler.send_json(500, {"error": {"message": "out of memory"}}),
        "silence": lambda handler: handler.hung_up(),
        "death": lambda handler: handler.send_events([], end=False),
        "early end": lambda handler: handler.send_events(unfinished_stream(agent.api, {}, Say("Half a sum"))),
    }
    server.intercept = lambda handler, seen: seen.kind == "summary" and faults[fault](handler)
    agent.ask("Go.")
    assert "No summary could be written" in run_until_compacted(agent, server, size=1500).text
    assert proxy.saying({"error": "out of memory", "silence": "silent"}.get(fault, "broke off"))


@pytest.mark.usefixtures("no_early_sign_of_life")
def test_no_digest_is_made_while_the_server_is_down(agent, server):
    agent.add_user("Go.").explain(5500)
    server.close()
    response = agent.read(1500, expect=502)
    assert server.url in response.json()["error"]["message"]
    assert status()["watchdog"] == "armed"
    assert status()["compactions"] == 0


def test_results_are_cut_deeper_before_the_summary_is(agent, server):
    server.summary = Say(filler(400, "summary"))
    agent.add_user("Go.").explain(3000)
    agent.read(*[600] * 20)
    assert server.summary.text in server.seen[-1].text


def test_a_large_newest_call_does_not_starve_the_summary(agent, server):
    server.engine.window = 32768
    agent.add_user("Go.").explain(25000, thought="Hm.")
    agent.add_calls(("edit", {"path": "a.py", "text": filler(6000)}, "ok")).send()
    [summary] = server.of_kind("summary")
    assert summary.limit >= 2048
    assert summary.cached / summary.prompt >= 0.95


@pytest.mark.parametrize("by_id", [False, True])
def test_a_focus_reaches_the_summary(agent, server, by_id):
    with_a_shell(agent)
    agent.read(1000)
    lcs("compact", *([conversations()[0]["id"]] if by_id else []), "the failing", "test")
    agent.read(10)
    assert "above all: the failing test" in server.of_kind("summary")[0].text


@pytest.mark.parametrize("code", [401, 429, 500])
def test_a_refused_summary_is_tried_again_while_the_turn_goes_on(agent, server, code):
    agent.add_user("Go.").explain(5500)
    server.intercept = lambda handler, seen: seen.kind == "summary" and handler.send_json(code, {"error": "no"})
    agent.add_reads(1200).send()
    assert server.seen[-1].asked == agent.body
    server.intercept = lambda *_: False
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


@pytest.mark.parametrize(
    ("summary", "is_used"),
    [
        (Say("NEW: the work so far", stops_short=True), False),
        (Say("I'm sorry, I can't write a NEW summary."), False),
        (Say("NEW: the parser drops <think> blocks, and reads <tool_call> as text."), True),
        (Say('NEW: it fails on <tool_call>{"name": "x"}</tool_call> and on </think>, both in lex().'), True),
    ],
)
def test_only_a_whole_summary_replaces_the_earlier_one(agent, server, summary, is_used):
    agent.add_user("Go.").read(500)
    for next_summary in (Say("The earlier one."), summary):
        server.summary = next_summary
        ask_to_compact()
        agent.read(500)
    assert (summary.text in server.seen[-1].text) == is_used
    assert ("The earlier one." in server.seen[-1].text) != is_used


def test_a_summary_that_uses_up_its_limit_is_not_used_whatever_the_server_calls_it(proxy, server):
    agent = Agent(proxy.url, RESPONSES).add_user("Go.").add_reads(900)
    usual = server.reply
    server.reply = lambda seen: Say("Half a", length=seen.limit) if seen.kind == "summary" else usual(seen)
    agent.read(900)
    ask_to_compact()
    agent.read(10)
    assert proxy.saying("did not finish it")
    assert "Half a" not in server.seen[-1].text


@pytest.mark.idle
def test_a_model_whose_summaries_fail_is_asked_ever_less_often(agent, server):
    server.summary = Say("")
    agent.add_user("Go.")
    for _ in range(13):  # neither a fold nor a drop can shorten the replies of the task in hand
        agent.add_reads(10)
        agent.messages[-2]["content"] = filler(450, "note")
    asked_at = []
    for turn in range(9):
        before = len(server.of_kind("summary"))
        agent.read(10)
        if len(server.of_kind("summary")) > before:
            asked_at.append(turn)
    assert [later - earlier for earlier, later in pairwise(asked_at)] == [1, 2, 4]


@pytest.mark.parametrize("steps", [11, 13])
def test_a_summary_in_pieces_is_a_compaction_even_if_a_later_piece_fails(agent, server, steps):
    def fail_after_the_first_piece(handler, seen):
        is_a_later_piece = seen.kind == "summary" and len(server.of_kind("summary")) > 1
        return is_a_later_piece and handler.send_json(500, {"error": {"message": "out of memory"}})

    server.intercept = fail_after_the_first_piece
    agent.add_user("Build the shop.")
    for n in range(steps):
        agent.add_reads(10)
        agent.messages[-2]["content"] = filler(900, f"s{n}")  # no drop takes the text of a reply away
    agent.send()

    assert len(server.of_kind("summary")) > 1
    assert prompts.COMPACTED in server.seen[-1].text
    assert status()["compactions"] == 1


@pytest.mark.every_api
def test_a_summary_that_cannot_be_prefilled_gets_a_thinking_budget_under_every_name(agent, server):
    server.engine.continues = False
    ready_to_compact(agent)
    lcs("compact")
    body = server.of_kind("summary")[0].body
    assert 0 < (body["thinking"]["budget_tokens"] if "thinking" in body else body["thinking_budget_tokens"]) < 20
