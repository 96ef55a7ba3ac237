"""Before a run's first message, the server reads the agent's last opening, or the conversation that it resumed."""

import json
import threading

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import CHAT
from lab.product import Proxy, conversations, eventually, lcs, status, totals
from littlecoder_status.conversation.background import resumed, warm_start
from littlecoder_status.conversation.turn import LastExchange
from littlecoder_status.run_folder import RunFolder

SYSTEM = f"You are UNUSUAL.\n{filler(500)}\nWorking directory: /one\nToday's date: Tue Mar 03 2026\nBe brief."
UNUSED_SLOT = [{"id": 0, "is_processing": False}]
PROPS = {"n_ctx": 8192}


@pytest.fixture
def run(keep, server, tmp_path):
    """Starts a proxy as `lcs run` does, on a server that has just been restarted."""
    server.routes["/slots"] = UNUSED_SLOT

    def start(wrapped=None, **settings):
        server.engine.forget()
        server.seen.clear()
        server.other.clear()
        folder = RunFolder(tmp_path)
        proxy = keep(
            Proxy(
                server.url, {"command": "agent", "folder": "/one", "run_folder": folder} | (wrapped or {}), **settings
            )
        )
        started = threading.Event()

        def begin():
            proxy._service.detach(resumed.watch(proxy._service, folder))
            warm_start.begin(proxy._service)
            started.set()

        folder.open_for(proxy._service.run)
        proxy._loop.call_soon_threadsafe(begin)
        assert started.wait(30)
        return proxy

    return start


def session(proxy, api=CHAT, system=SYSTEM, **options):
    proxy.finish_idle_work()
    agent = Agent(proxy.url, api, system, **options)
    agent.ask("A PRIVATE message.")
    proxy.settle()
    return agent


def stored_bytes(state):
    return b"".join(path.read_bytes() for path in state.glob("lcs.sqlite3*"))


@pytest.mark.every_api
def test_the_first_message_is_all_that_is_read(run, server, api):
    session(run(), api)
    before = status()
    proxy = run()
    proxy.finish_idle_work()
    assert status() == before
    assert "tokens ahead of" in lcs("log").stdout
    assert "PRIVATE" not in server.seen[0].text
    session(proxy, api)
    assert server.seen[-1].fresh < 30


def test_the_tools_are_read_as_they_were_shrunk(run, server):
    tools = [tool(f"tool{n}", "path") for n in range(8)]
    for one in tools:
        one["function"]["description"] = "It does a thing. " + filler(400)
    session(run(), tools=tools)
    session(run(), tools=tools)
    assert server.seen[-1].body["tools"] != tools
    assert server.seen[-1].fresh < 30


def test_a_checkpoint_goes_before_each_line_that_is_known_or_likely_to_differ(run, server):
    session(run(), system=SYSTEM.replace("line 9 ", "line nine "))
    session(run())
    ask, ends = server.engine.ask, []

    def noting(method, path, body=None):
        if path == "/completion":
            ends.append(body["prompt"].splitlines()[-1][:9])
        return ask(method, path, body)

    server.engine.ask = noting
    run({"folder": "/two"}).finish_idle_work()
    assert ends == ["line 8 th", "line 38 t", "Working d"]


def test_it_is_stored_once_with_no_key_and_is_forgotten(run, server, state):
    proxy = run()
    agent = session(proxy, headers={"authorization": "Bearer SECRET"}, user="SECRET")
    proxy._service.store.openings.add = None  # a second write would be a fault
    agent.read(100)
    proxy.settle()
    assert b"SECRET" not in stored_bytes(state)
    lcs("forget", conversations()[0]["id"])
    assert b"UNUSUAL" not in stored_bytes(state)
    run().finish_idle_work()
    assert server.seen == []


def test_without_a_steady_prompt_no_system_prompt_is_stored(run, state):
    session(run(LITTLE_CODER_NO_STEADY_PROMPT="1"))
    assert b"UNUSUAL" not in stored_bytes(state)


@pytest.mark.parametrize(
    ("wrapped", "settings", "routes"),
    [
        ({}, {"LITTLE_CODER_NO_IDLE_WORK": "1"}, {}),
        ({"headless": True}, {}, {}),
        ({"command": "another"}, {}, {}),
        ({}, {}, {"/props": {}}),
        ({}, {}, {"/props": PROPS | {"is_sleeping": True}}),
        ({}, {}, {"/slots": [{"id": 0, "is_processing": True}]}),
        ({}, {}, {"/slots": [{"id": 0, "id_task": 0}]}),
    ],
    ids=["switched off", "headless", "another agent", "not llama.cpp", "asleep", "slot busy", "slot in recent use"],
)
def test_where_there_is_none(run, server, wrapped, settings, routes):
    session(run())
    server.routes |= routes
    run(wrapped, **settings).finish_idle_work()
    assert server.seen == []
    assert ("POST", "/completion") not in server.other


def test_beside_a_live_conversation_it_takes_an_unused_slot(run, server):
    session(run())
    server.routes |= {"/props": PROPS | {"total_slots": 2}, "/slots": [{"id": 0, "id_task": 7}, {"id": 1}]}
    run().finish_idle_work()
    assert server.seen[0].body["id_slot"] == 1


@pytest.mark.parametrize(
    "routes",
    [
        {"/props": {"role": "router"}},
        {"/props": {}, "/v1/models": {"data": [{"id": "tiny", "owned_by": "llama-swap"}]}},
    ],
    ids=["router", "llama-swap"],
)
def test_it_asks_nothing_that_would_load_the_model(run, server, routes):
    session(run())
    server.routes |= routes
    run().finish_idle_work()
    assert server.seen == []
    assert [path for _, path in server.other if "tiny" in path and "autoload=false" not in path] == []


def test_a_refusal_is_logged(run, server):
    session(run())
    server.intercept = lambda handler, _: handler.send_json(401, {"error": {"message": "Invalid API Key"}})
    run().finish_idle_work()
    assert "Invalid API Key" in lcs("log").stdout


def test_a_request_stops_it(run, server):
    session(run())
    reading, hung_up = threading.Event(), threading.Event()

    def hold(handler, seen):
        if seen.kind != "idle":
            return False
        reading.set()
        return handler.hung_up() and not hung_up.set()

    server.intercept = hold
    proxy = run()
    assert reading.wait(30)
    Agent(proxy.url).ask("Go.")
    assert hung_up.wait(30)


def hand_over(agent, folder):
    (folder / "part").write_text(json.dumps({"path": agent.api.path, "headers": agent.headers, "body": agent.body}))
    (folder / "part").rename(folder / "unsent.json")
    eventually(lambda: not (folder / "unsent.json").exists())


def finished_task(proxy, api):
    agent = session(proxy, api, headers={"x-session-id": "s", "authorization": "Bearer key"})
    agent.explain(1500)
    agent.explain(1500)
    agent.add_reply()
    proxy.close()
    return agent


@pytest.mark.every_api
def test_a_resumed_conversation_is_read_ahead_and_that_is_no_turn(run, server, api, tmp_path):
    agent = finished_task(run(), api)
    agent.url = run({"command": "another"}).url
    hand_over(agent.fork(system=SYSTEM + "\nAnother extension will take this out."), tmp_path)
    eventually(lambda: "ahead of your next message" in lcs("log").stdout)
    assert server.kinds == ["idle"]
    assert server.seen[0].headers["authorization"] == "Bearer key"
    agent.messages.append({"role": "user", "content": "And now?"})
    agent.send()
    assert server.seen[-1].fresh < 30
    assert "Another extension" not in server.seen[-1].text


def test_the_commands_work_on_a_resumed_conversation_even_without_idle_work(run, server, api, tmp_path):
    agent = finished_task(run(), api)
    before = totals()
    proxy = run(LITTLE_CODER_NO_IDLE_WORK="1")
    hand_over(agent, tmp_path)
    eventually(lambda: proxy._service.memories.of(conversations()[0]["id"]).get(LastExchange))
    assert totals() == before
    assert "SCRIPTED SUMMARY" in lcs("handover").stdout
    assert "which freed" in lcs("compact", conversations()[0]["id"]).stdout
    agent.url = proxy.url
    agent.messages.append({"role": "user", "content": "And now?"})
    agent.send()
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
