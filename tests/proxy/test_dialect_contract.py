"""What each dialect must do. Policy is the same in every API, so the other files test it in one."""

import json
import re
import threading

import pytest

from lab.agent import Agent, client, filler
from lab.apis import Say, events_in, unfinished_stream
from lab.product import ask_to_compact, eventually, status, totals
from lab.stories import LONG_THOUGHT, at_three_quarters, run_until_compacted
from littlecoder_status.conversation.background import idle
from littlecoder_status.proxy import downstream

pytestmark = pytest.mark.every_api

LARGE_WRITE = Say(calls=[("call_w", "write", {"path": "a.py", "content": "WHOLE"})], length=3000)
OPENCODES_PROMPT = "You are an anchored context summarization assistant for coding sessions."


@pytest.mark.parametrize("options", [{}, {"stream": False}, {"stream_options": {"include_usage": True}}])
def test_the_status_is_the_servers_own_counts(proxy, server, api, options):
    agent = Agent(proxy.url, api, **options)
    agent.ask("Go.")
    agent.read(300)
    last, now = server.seen[-1], status()
    assert totals() == server.totals()
    assert now["cache_hit"] == last.cached / last.prompt * 100
    assert now["context_tokens"] == last.prompt + last.output
    assert now["context_percent"] == now["context_tokens"] / 8192 * 100
    assert now["n_ctx"] == 8192
    assert now["model"] == "tiny"
    assert now["thinking"] is None
    assert now["cache_write"] is None


def test_between_compactions_each_request_extends_the_last(agent, server):
    agent.ask("Go.")
    before = run_until_compacted(agent, server)
    agent.read(100)
    assert server.seen[-1].messages[: len(before.messages)] == before.messages
    assert server.seen[-1].cached == before.prompt


def test_the_summary_request_keeps_the_set_up_and_shows_no_unread_result(proxy, server, api):
    options = {"chat_template_kwargs": {"enable_thinking": True}, "temperature": 0.3, "unheard_of": [1]}
    agent = Agent(proxy.url, api, headers={"authorization": "Bearer k"}, **options)
    agent.ask("Go.")
    run_until_compacted(agent, server)
    summary, turn = server.seen[-2:]
    for key in ["model", "tools", *options]:
        assert summary.body[key] == turn.body[key] == agent.body[key]
    assert summary.body["tool_choice"] in ("none", {"type": "none"})
    assert summary.headers["authorization"] == "Bearer k"
    assert f"f{agent.files} 1 " not in summary.text
    assert summary.prompt + summary.limit <= 8192


@pytest.mark.parametrize(("drops", "role"), [(True, "tool"), (False, "user")])
def test_the_instruction_goes_where_the_template_keeps_the_prefix(agent, server, drops, role):
    server.engine.drops_old_reasoning = drops
    agent.ask("Go.")
    run_until_compacted(agent, server, thought="Let me think about it. " * 5)
    [summary] = server.of_kind("summary")
    assert [message["role"] for message in summary.messages[-2:]] == [role, "assistant"]
    assert summary.cached / summary.prompt >= 0.95


def test_no_cut_falls_inside_parallel_calls(agent, server):
    agent.ask("Go.")
    while len(server.of_kind("summary")) < 2:
        agent.add_explanation(300).read(200, 300, 150)
    assert server.refused == []
    assert [message["role"] for message in server.seen[-1].messages[:6]] == [
        "system",
        "user",
        "assistant",
        *["tool"] * 3,
    ]


def test_a_slow_summary_sends_keep_alives_and_survives_a_disconnect(agent, server, monkeypatch):
    monkeypatch.setattr(downstream, "HURRIED_SECONDS", 0.02)
    finish = threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and not finish.wait(30)
    agent.ask("Go.")
    agent.explain(5500)
    agent.options["store"] = False
    with agent.add_reads(1200).open() as answer:
        [beat, *_] = events_in(next(answer.iter_bytes()))
        assert beat.get("type") in ("ping", "response.created") or beat["choices"][0]["delta"]["role"]
        assert "(compacting)" in status()["line"]
    with agent.open() as retry:
        chunks = retry.iter_bytes()
        next(chunks)
        finish.set()
        assert agent.api.reply_in_stream(b"".join(chunks)).text == "All done."
    assert server.kinds[2:] == ["summary", "turn"]
    assert status()["watchdog"] == "armed"
    assert totals() == server.totals()


@pytest.mark.parametrize("options", [{}, {"store": False}])
def test_a_stream_has_one_id_from_its_keep_alive_on(agent, server, api, monkeypatch, options):
    monkeypatch.setattr(downstream, "PATIENT_SECONDS", 0.02)
    waited = threading.Event()
    server.intercept = lambda *_: not waited.wait(30)
    agent.options |= options
    with agent.add_user("Go.").open() as answer:
        waited.set()
        named = [event.get("response") or event.get("message") or event for event in events_in(answer.read())]
    [only_id] = {value["id"] for value in named if "id" in value}
    if api.name == "responses" and not options:
        assert "lcs" not in only_id  # the client may chain on it


def test_an_error_after_a_keep_alive_comes_as_an_event(agent, server, monkeypatch):
    monkeypatch.setattr(downstream, "PATIENT_SECONDS", 0.02)
    waited = threading.Event()
    server.intercept = lambda handler, _: waited.wait(30) and handler.send_json(500, {"error": {"message": "no luck"}})
    with agent.add_user("Go.").open() as answer:
        waited.set()
        last = events_in(answer.read())[-1]
        assert last.get("response", last)["error"]["message"] == "no luck"


def test_a_request_that_is_not_streamed_is_compacted_too(proxy, server, api):
    agent = Agent(proxy.url, api, stream=False)
    agent.ask("Go.")
    run_until_compacted(agent, server, size=1500)
    assert "All done." in json.dumps(agent.read(10).json())
    assert totals() == server.totals()


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("reply", "end"), [(LONG_THOUGHT, "The answer."), (LARGE_WRITE, "WHOLE")])
def test_a_reply_that_the_window_cuts_gets_room_and_starts_again(proxy, server, api, stream, reply, end):
    agent = at_three_quarters(proxy, api, stream=stream)
    server.script.append(reply)
    answer = agent.send()
    assert end in str(agent.reply)
    assert [word for word in ("length", "max_tokens", "incomplete", "_cut") if word in answer.text] == []
    assert sum(seen.was_cut for seen in server.seen) == 1
    assert proxy.saying("ran into the end of the window")
    assert totals() == server.totals()


def test_a_reply_that_the_agents_own_limit_cuts_is_passed_on(proxy, server, api):
    agent = Agent(proxy.url, api, max_tokens=500).add_user("Go.").add_reads(3000).add_reads(2000)
    server.script.append(LONG_THOUGHT)
    agent.send()
    assert [seen.was_cut for seen in server.seen] == [True]


def test_the_first_calls_arguments_fill_the_window(agent, server):
    agent.add_user("Go.").add_calls(("edit", {"path": "a.py", "text": filler(9000)}, "ok")).send()
    agent.read(10)
    assert "a.py" in json.dumps(server.seen[-1].messages)


def interrupted(agent):
    agent.messages.append({"role": "user", "content": "No, stop."})


def two_system_messages(agent):
    agent.messages.insert(0, {"role": "system", "content": "No, stop."})


def a_call_without_a_result(agent):
    agent.add_reads(10).messages[-1] = {"role": "user", "content": "No, stop."}


def a_result_without_a_call(agent):
    agent.add_calls(("read", {}, "No, stop."))
    del agent.messages[-2]


def arguments_cut_off(agent):
    agent.add_calls(("read", {}, "No, stop."))
    agent.messages[-2]["tool_calls"][0]["function"]["arguments"] = '{"path": "a'


@pytest.mark.parametrize(
    "fault", [interrupted, two_system_messages, a_call_without_a_result, a_result_without_a_call, arguments_cut_off]
)
def test_what_a_template_refuses_is_mended_the_same_way_every_time(agent, server, fault):
    fault(agent.add_user("Go."))
    agent.send()
    agent.read(10)
    assert "No, stop." in server.seen[0].text
    assert server.seen[1].cached == server.seen[0].prompt


def test_a_system_prompt_that_fills_the_window_is_refused_with_its_size(proxy, server, api):
    agent = Agent(proxy.url, api, system=filler(9000))
    error = agent.ask(task := filler(300), expect=400).json()["error"]
    assert error["type"] == "invalid_request_error"
    assert all(part in error["message"] for part in ["system prompt (about 9", "tools (about ", "8192", "larger"])
    assert "the system prompt and tools fill the window" in status()["line"]
    assert server.seen == []
    server.engine.window = 16384
    agent.send()
    assert task in server.seen[-1].text
    assert "fill the window" not in status()["line"]


def test_a_lowered_output_limit_is_raised_within_the_room_left(proxy, server, api):
    agent = Agent(proxy.url, api, max_tokens=4000)
    agent.ask("Go.")
    agent.options["max_tokens"] = 1
    agent.read(100)
    assert server.seen[-1].limit == 4000
    agent.read(5500)
    assert server.seen[-1].limit == 8192 - server.seen[-1].prompt


def test_a_result_in_parts_is_cut_too(agent, server):
    agent.add_user("Go.").add_calls(("read", {}, [{"type": "text", "text": filler(5000)}] * 2)).send()
    assert "[Only the first 30 lines" in server.seen[-1].text


def test_a_lone_surrogate_is_mended_in_an_edited_history(agent, server, proxy):
    server.engine.routes = {"/props"}
    agent.add_user("half \ud83d").add_reads(5500).add_reads(1500).add_calls(
        ("read", {"path": "\ud83d"}, "\ud83d\n" * 30000)
    )
    answer = client().post(proxy.url + agent.api.path, content=json.dumps(agent.body))
    assert answer.status_code == 200
    assert "half \ufffd" in server.seen[-1].text
    assert status()["compactions"] == 1
    assert status()["trims"] == 1
    assert proxy.saying("failed") == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"{", "not JSON"),
        (b"\xff\xff\xff", "not JSON"),
        (b"[]", "not an object"),
        (b"[" * 200_000, "too deep"),
    ],
    ids=range(5),
)
def test_a_chat_request_that_is_not_json_gets_400(proxy, server, api, body, cause):
    answer = client().post(proxy.url + api.path, content=body)
    assert answer.status_code == 400
    assert answer.json()["error"]["type"] == "invalid_request_error"
    assert cause in answer.json()["error"]["message"]
    assert server.seen == []


@pytest.mark.parametrize("messages", [None, [], "hi", [1], [{"role": "robot"}], [{"role": "user", "content": 5}]])
def test_messages_of_an_unknown_shape_are_left_to_the_server(proxy, server, api, messages):
    server.intercept = lambda handler, _: handler.send_json(422, {"error": {"message": "mine"}})
    assert client().post(proxy.url + api.path, json={"messages": messages}).status_code == 422
    assert server.seen[0].body == {"messages": messages}
    assert proxy.saying("failed") == []


@pytest.mark.parametrize(
    "broken",
    [
        b"data: {oops\n\n",
        b"data: \xff\xfe\n\n",
        b"data: [1]\n\n",
        b'data: {"choices": [7], "usage": 1, "type": "message"}\n\n',
    ],
)
def test_a_broken_event_is_relayed_and_the_rest_metered(agent, server, broken):
    server.intercept = lambda handler, seen: handler.send_events([broken, *seen.api.stream(seen.body, Say("Hi"), 7, 3)])
    assert agent.ask("Go.").content.startswith(broken)
    agent.read(10)
    assert totals() == {"input": 14, "output": 2 * Say("Hi").tokens, "cache_read": 6}


def test_a_client_that_leaves_in_mid_stream_is_charged_only_what_was_reported(agent, server):
    def begin(handler, seen):
        handler.send_events(seen.api.stream(seen.body | {"return_progress": False}, Say("Hi"), 7, 3)[:1], end=False)
        return handler.hung_up()

    server.intercept = begin
    with agent.add_user("Go.").open() as answer:
        reported = 7 if re.search(b"input_tokens|prompt_n", next(answer.iter_bytes())) else 0
    eventually(lambda: status()["input"] == reported)
    server.intercept = lambda *_: False
    agent.send()
    assert status()["input"] == server.totals()["input"] + reported


@pytest.mark.parametrize("keeps_recent_turns", [False, True])
def test_opencodes_compact_gets_our_handover_from_the_cache(proxy, server, api, keeps_recent_turns):
    session = {"x-session-id": "a"}
    agent = Agent(proxy.url, api, headers=session).add_user("Fix the parser.")
    for _ in range(12):
        agent.explain(700)
    before, compactions = len(server.seen), status()["compactions"]
    assert compactions

    asking = Agent(proxy.url, api, OPENCODES_PROMPT, session, tools=None)
    answer = asking.ask(f"Summarise this:\n{agent.messages}")

    [summary] = server.seen[before:]
    assert summary.cached / summary.prompt >= 0.95
    assert status()["compactions"] == compactions + 1
    handover = api.reply_in_stream(answer.content).text
    assert "SCRIPTED SUMMARY" in handover
    recent = [*agent.messages[-2:], {"role": "assistant", "content": "All done."}] if keeps_recent_turns else []
    agent.messages = [{"role": "user", "content": "What did we do so far?"}, {"role": "assistant", "content": handover}]
    if recent:
        agent.messages += [{"role": "user", "content": "Go on."}, *recent]
    agent.messages.append({"role": "user", "content": "Next."})
    agent.read(500)
    assert server.seen[-1].text.count(handover) == 1
    server.summary = Say("Another summary.")
    ask_to_compact()
    agent.read(500)
    assert "Fix the parser." in server.seen[-1].text


def test_a_summary_that_breaks_off_is_not_used(agent, server, proxy):
    half = unfinished_stream(agent.api, {}, Say("Half a sum"))
    server.intercept = lambda handler, seen: seen.kind == "summary" and handler.send_events(half)
    assert "Half a sum" not in run_until_compacted(agent.add_user("Go."), server).text
    assert proxy.saying("broke off")


def test_a_drop_is_written_back_and_stays(agent, server):
    agent.add_user("Go.")
    agent.add_reads(3000, thought="Hm.").add_reads(3000).read(900)
    agent.read(10)
    assert "[Dropped: " in server.seen[-1].text
    assert server.seen[-1].cached == server.seen[-2].prompt


@pytest.mark.idle
def test_reading_ahead_switches_calls_off_where_llama_server_looks(agent, proxy, server, monkeypatch):
    monkeypatch.setattr(idle, "DELAY_SECONDS", 0)
    agent.ask("Go.")
    proxy.finish_idle_work()
    [_, ahead] = server.seen
    options = ahead.body.get("extra_params", ahead.body)
    assert (options["ignore_eos"], options["tool_choice"]) == (True, "none")
