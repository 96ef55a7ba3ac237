"""Work that is done while the user thinks: on the stand-in, and again on a real llama-server."""

import threading
import time

import pytest

from lab.agent import Agent, filler, prose, tool
from lab.apis import Say, events_in
from lab.llama import Llama
from lab.product import Proxy, ask_to_compact, conversations, eventually, lcs, status, totals
from lab.scripted import Scripted
from lab.stand_in import StandIn
from littlecoder_status.conversation.background import idle

pytestmark = pytest.mark.idle
THOUGHT = "Let me think about which file comes next. " * 3
ANSWER = Say(prose(600, "answer"), thought=THOUGHT)


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr(idle, "DELAY_SECONDS", 0.05)


def finish_a_task(agent, server, *sizes):
    """The last request is answered with text, and it is the user's turn."""
    agent.add_user("Go.")
    for size in sizes:
        agent.add_reads(size, thought=THOUGHT)
    server.script.append(ANSWER)
    agent.send()
    agent.add_reply()


def next_message(agent, server):
    """The requests that the user has to wait for."""
    before = len(server.seen)
    agent.messages.append({"role": "user", "content": "Now the tests."})
    agent.send()
    return [seen for seen in server.seen[before:] if seen.kind != "idle"]


@pytest.mark.every_api
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.live)])
@pytest.mark.parametrize(("way", "share", "compactions"), [("auto", 0.2, 0), ("auto", 0.36, 1), ("summary", 0.36, 1)])
def test_after_a_pause_the_next_message_is_all_that_is_read(keep, api, real, way, share, compactions):
    server = keep(Scripted(keep(Llama(6144) if real else StandIn(6144))))
    proxy = keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH=way))
    agent, size = Agent(proxy.url, api), 6144 * share * (0.83 if real else 0.97)
    finish_a_task(agent, server, size, size)
    before = status()
    proxy.finish_idle_work()
    assert before["compactions"] == 0
    assert status()["compactions"] == compactions
    assert status()["cache_hit"] == before["cache_hit"]
    assert totals() == server.totals()
    [waited_for] = next_message(agent, server)
    assert waited_for.fresh < 30
    assert "…" not in waited_for.text


def test_a_request_cancels_it_and_keeps_the_finished_summary(keep, server, api):
    reading, hung_up = threading.Event(), threading.Event()

    def hold(handler, seen):
        if seen.kind != "idle" or reading.is_set():
            return False
        reading.set()
        return handler.hung_up() and not hung_up.set()

    server.intercept = hold
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH="summary")).url, api)
    finish_a_task(agent, server, 3000, 2900)
    assert reading.wait(30)
    assert "· idle work" in status()["line"]
    [turn] = next_message(agent, server)
    assert hung_up.wait(30)
    assert "SCRIPTED SUMMARY" in turn.text
    assert "Stopped idle work" in lcs("log").stdout


@pytest.mark.parametrize(
    ("settings", "wrapped", "routes"),
    [
        ({"LITTLE_CODER_NO_IDLE_WORK": "1"}, None, {}),
        ({}, {"headless": True}, {}),
        ({}, None, {"/props": {}}),
        ({}, None, {"/props": {"n_ctx": 8192, "is_sleeping": True}}),
        ({}, None, {"/props": {"n_ctx": 8192, "total_slots": 4}}),
        ({}, None, {"/slots": [{"id": 0, "id_task": 9, "is_processing": True}]}),
    ],
    ids=["switched off", "headless", "not llama.cpp", "asleep", "slot unknown", "slot busy"],
)
def test_where_there_is_none(keep, server, settings, wrapped, routes):
    server.routes |= routes
    proxy = keep(Proxy(server.url, wrapped, **settings))
    finish_a_task(Agent(proxy.url), server, 100)
    proxy.finish_idle_work()
    assert len(server.seen) == 1


def test_there_is_none_while_a_tool_runs_or_on_a_hosted_server(agent, proxy, server, monkeypatch):
    server.script.append(Say("Let me look.", [("c", "read", {})]))
    agent.ask("Go.")
    proxy.finish_idle_work()
    monkeypatch.setattr(idle, "is_on_own_network", lambda _: False)
    agent.read(10)
    proxy.finish_idle_work()
    assert len(server.seen) == 2


@pytest.mark.live
def test_a_request_during_a_long_read_ahead_stops_the_server(keep):
    llama = keep(Llama(32768, "-b", 256))
    agent = Agent(keep(Proxy(llama.url)).url, max_tokens=8, logit_bias={"1000": 100})
    agent.add_user("Go.").add_reads(16000, thought=THOUGHT).send()
    eventually(lambda: any(slot["is_processing"] for slot in llama.ask("GET", "/slots")[1]))
    Agent(agent.url, system="Another.", max_tokens=1).ask("Hello.")
    assert "Stopped idle work" in lcs("log", conversations()[1]["id"]).stdout


@pytest.mark.live
@pytest.mark.parametrize("slots", [1, 2])
def test_a_second_conversations_cache_is_left_alone(keep, api, slots, monkeypatch):
    server = keep(Scripted(keep(Llama(4096 * slots, "-np", slots, "--cache-ram", 0))))
    proxy = keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH="summary"))
    other = Agent(server.url, api, system="Another agent. " + filler(300), tools=[tool("ls")]).add_user("Hello.")
    if slots == 2:
        other.send()
    monkeypatch.setattr(idle, "DELAY_SECONDS", 1)
    finish_a_task(Agent(proxy.url, api), server, 1100, 1100)
    if slots == 1:  # it takes the only slot, behind the proxy's back
        time.sleep(0.3)
        other.send()
    proxy.finish_idle_work()
    assert len(server.of_kind("summary")) == len(server.of_kind("idle")) == slots - 1
    other.send()
    assert server.seen[-1].fresh <= 1


def test_an_alias_on_llama_swap_gets_idle_work(agent, proxy, server):
    server.engine.routes.clear()
    server.routes |= {
        "/v1/models": {
            "data": [{"id": "real", "owned_by": "llama-swap", "meta": {"llamaswap": {"aliases": ["tiny"]}}}]
        },
        "/running": {"running": [{"model": "real", "state": "ready"}]},
        "/upstream/real/props": {"n_ctx": 8192},
    }
    finish_a_task(agent, server, 100)
    proxy.finish_idle_work()
    assert server.kinds == ["turn", "idle"]


@pytest.mark.parametrize(("others_reply", "slots"), [(5, [0]), (ANSWER.tokens, [])])
def test_it_takes_its_own_slot_although_another_has_the_latest_task(agent, proxy, server, others_reply, slots):
    server.routes["/props"] = {"n_ctx": 8192, "total_slots": 2}
    server.routes["/slots"] = [
        {"id": 0, "id_task": 1, "next_token": [{"n_decoded": ANSWER.tokens}]},
        {"id": 1, "id_task": 2, "next_token": [{"n_decoded": others_reply}]},
    ]
    finish_a_task(agent, server, 100)
    proxy.finish_idle_work()
    assert [seen.body["id_slot"] for seen in server.of_kind("idle")] == slots


@pytest.mark.live
def test_two_agents_whose_requests_overlap_both_keep_their_cache(keep):
    llama = keep(Llama(8192, "-np", 2, "--cache-ram", 0))
    proxy = keep(Proxy(llama.url))
    options = {"logit_bias": {"1000": 100}, "stream": True}
    ours = Agent(proxy.url, max_tokens=1500, **options).add_user("Go.").add_reads(300, thought=THOUGHT)
    other = Agent(llama.url, system="Another agent. " + filler(300), max_tokens=3, **options).add_user("Hello.")
    with ours.open() as answer:
        chunks = answer.iter_bytes()
        next(chunks)
        other.send()
        list(chunks)
    proxy.finish_idle_work()
    assert "Idle work: the server read" in lcs("log").stdout
    assert events_in(other.send().content)[-1]["timings"]["prompt_n"] <= 1


@pytest.mark.parametrize("kind", ["idle", "checkpoint"])
def test_a_read_ahead_that_the_server_refuses_is_logged(agent, proxy, server, kind):
    server.intercept = lambda handler, seen: seen.kind == kind and handler.send_json(400, {"error": {"message": "No."}})
    agent.system = filler(1500)
    finish_a_task(agent, server, 500, 500, 500)
    if kind == "checkpoint":
        ask_to_compact()
        next_message(agent, server)
    proxy.finish_idle_work()
    assert server.of_kind(kind)
    assert "Reading ahead failed: the server answered" in lcs("log").stdout
