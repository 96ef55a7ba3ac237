"""What we forward fits, and the template accepts it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from lab.agent import Agent, client, filler
from lab.apis import CHAT, Say, events_in
from lab.product import Proxy, ask_to_compact, conversations, lcs, status
from lab.stories import LONG_THOUGHT, at_three_quarters
from littlecoder_status.proxy import limits


def test_a_conversation_that_has_shown_long_replies_keeps_room_for_them(proxy, server, api):
    agent = at_three_quarters(proxy, api)
    for _ in range(12):
        server.script.append(LONG_THOUGHT)
        agent.read(300)
    assert sum(seen.was_cut for seen in server.seen) == 1
    assert status()["compactions"] <= 3


def test_a_huge_limit_alone_brings_no_compaction(proxy, server, api):
    at_three_quarters(proxy, api).send()
    assert status()["compactions"] == 0


def test_a_reply_without_end_is_asked_for_only_twice(proxy, server, api):
    agent = at_three_quarters(proxy, api)
    server.script.append(Say(thought="On and on.", length=99_000))
    agent.send()
    assert len(server.of_kind("turn")) == 3


def test_a_stream_that_has_begun_an_action_breaks_off_and_the_retry_has_room(proxy, server):
    agent = Agent(proxy.url, tools=None).add_user("Go.").add_user("More.", after=filler(6000))
    action = Say(f"<write_to_file>{filler(3000)}</write_to_file>", length=3000)
    server.reply = lambda seen: server.summary if seen.kind == "summary" else action
    with pytest.raises(httpx.RemoteProtocolError):
        agent.send()
    assert "</write_to_file>" in agent.send().text


def test_a_paste_of_twice_the_window_and_then_never_mind(agent, server, proxy):
    agent.ask(f"Explain this.\n{filler(16000)}\nBe brief.")
    assert all(part in server.seen[-1].text for part in ["Explain this.", "Be brief.", "characters are left out"])
    assert proxy.saying("Shortened your message")
    agent.ask("Never mind.")
    assert "Never mind." in server.seen[-1].text
    assert server.refused == []


def test_a_paste_in_the_opening_does_not_stay_for_ever(agent, server):
    agent.ask(filler(4900, "paste"))
    agent.ask("Now read the files.")
    for _ in range(30):
        agent.read(450)
    assert status()["compactions"] <= 4


def test_a_commands_output_keeps_its_verdict(agent, server):
    end = "1 failed, 900 passed\nExit code: 1\nFull output: /tmp/log"
    agent.add_user("Go.").add_calls(("bash", {"command": "pytest"}, f"{filler(11700, 'PASSED')}\n{end}")).send()
    assert server.seen[-1].text.endswith(end)


def test_results_that_are_too_many_are_not_called_too_large(agent, server):
    agent.add_user("Go.").read(*[600] * 20)
    assert "did not fit together" in server.seen[-1].text
    assert "too large" not in server.seen[-1].text


def test_a_result_that_is_one_json_string_is_cut_by_its_lines(agent, server):
    agent.add_user("Go.").add_calls(("bash", {"command": "x"}, json.dumps({"output": filler(13000)}))).send()
    assert "has 1000 lines" in server.seen[-1].text
    assert "\nline 1000 " in server.seen[-1].text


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


@pytest.mark.parametrize("is_llamacpp", [True, False])
def test_an_error_that_proves_nothing_cuts_nothing(keep, server, api, is_llamacpp):
    if not is_llamacpp:
        server.engine.routes.clear()
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_CONTEXT_WINDOW="8192")).url, api)
    full = {"error": {"message": "Context size has been exceeded."}}
    server.intercept = lambda handler, _: handler.send_json(500, full)
    agent.add_user("Go.").read(2000, expect=500)
    server.intercept = lambda *_: False
    agent.send()
    assert server.seen[-1].messages == api.as_chat(agent.body)["messages"]


def test_forgetting_during_a_summary_leaves_nothing(agent, server, state):
    agent.add_user("Go.").explain(5500)
    begun, forgotten = threading.Event(), threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and (begun.set() or not forgotten.wait(30))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(agent.add_reads(1200).send)
        assert begun.wait(30)
        lcs("forget", conversations()[0]["id"])
        forgotten.set()
    assert "All done." in answer.result().text
    assert conversations() == []
    assert not any(b"SCRIPTED SUMMARY" in path.read_bytes() for path in state.iterdir())


def test_a_history_near_the_limit_gets_one_warning(agent, proxy, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_TEXT", 10_000)
    agent.add_user("Go.").read(2000)
    agent.read(10)
    [warning] = proxy.saying("near lcs's limits")
    assert "start a new session" in warning


@pytest.mark.parametrize("value", [b"{},", b'"",', b"1,", b'"\\\\",'])
def test_too_many_values_are_refused_before_they_are_parsed(proxy, value):
    answer = client().post(proxy.url + CHAT.path, content=b'{"messages": [' + value * 1_100_000 + b"]}")
    assert answer.status_code == 413
    assert "a million JSON values" in answer.json()["error"]["message"]


def test_commas_in_a_text_are_no_values(agent):
    assert events_in(agent.add_user("Go.").add_calls(("read", {}, '",{' * 600_000)).send().content)


@pytest.mark.parametrize(("depth", "code"), [(200, 200), (201, 400)])
def test_the_limit_of_nesting(proxy, depth, code):
    nested = json.loads("[" * (depth - 1) + "]" * (depth - 1))
    Agent(proxy.url, nested=nested).ask("Go.", expect=code)
