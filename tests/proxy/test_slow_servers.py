"""A probe that is slow or fails, and a store that cannot be written, cost no history."""

import threading
import time

import pytest

from lab.product import Proxy, ask_to_compact, eventually, lcs, status
from lab.stand_in import COUNTING_ROUTES
from littlecoder_status.probes import api
from littlecoder_status.store import resilient
from littlecoder_status.store.database import StoreError


@pytest.fixture
def release():
    released = threading.Event()
    yield released
    released.set()


def troubled(server, routes, trouble):
    """`trouble` gives the answer on these routes, or nothing for the usual one."""
    usual = server.engine.ask
    server.engine.ask = lambda method, path, body: (path in routes and trouble()) or usual(method, path, body)


def resumed(agent):
    agent.add_user("Go.")
    for _ in range(15):
        agent.add_reads(3000)
    return agent


@pytest.mark.parametrize("trouble", ["slow", 503, 401])
def test_a_probe_that_fails_once_costs_no_history(agent, server, release, trouble, monkeypatch):
    monkeypatch.setattr(api, "PROBE_SECONDS", 0.2)
    server.engine.window = 262144
    is_slow = trouble == "slow"
    troubled(server, ["/props"], lambda: not release.is_set() and (not release.wait(30) if is_slow else (trouble, {})))
    resumed(agent).send()
    assert server.seen[-1].messages == agent.body["messages"]
    release.set()
    eventually(lambda: agent.read(1) and status()["n_ctx"] == 262144)
    assert server.seen[-1].messages == agent.body["messages"]


def test_an_overflow_is_rescued_while_the_probe_fails(agent, server):
    troubled(server, ["/props"], lambda: (503, {}))
    resumed(agent).send()
    assert status()["n_ctx"] == 8192
    assert server.seen[-1].status == 200


def test_the_late_answers_of_a_probe_that_is_always_slow_are_used(agent, server, monkeypatch):
    monkeypatch.setattr(api, "PROBE_SECONDS", 0.02)
    troubled(server, ["/props"], lambda: time.sleep(0.1))
    agent.ask("Go.")
    assert eventually(lambda: agent.read(1) and status()["n_ctx"] == 8192)


def test_counting_routes_that_hang_are_waited_for_once(agent, server, release, monkeypatch):
    monkeypatch.setattr(api, "COUNT_SECONDS", 0.1)
    monkeypatch.setattr(api, "COUNT_SECONDS_PER_MEGABYTE", 0)
    routes = ["/apply-template", "/tokenize", *COUNTING_ROUTES]
    troubled(server, routes, lambda: not release.wait(60))
    agent.ask("Go.")
    for _ in range(8):
        agent.read(1500)
    assert status()["compactions"] >= 1
    assert "an estimated" in lcs("log").stdout
    assert sum(path in routes for _, path in server.other) == 1


def test_a_store_that_cannot_be_opened_for_writing_is_still_read(keep, agent, server, proxy, monkeypatch):
    agent.add_user("Go.").add_reads(1500).read(1500)
    lcs("pin", "use Decimal")
    ask_to_compact()
    agent.read(10)
    before = server.seen[-1].messages
    proxy.close()

    def refuse(*_, **__):
        raise StoreError("The store is read-only.")

    monkeypatch.setattr(resilient, "Database", refuse)  # permissions would not stop root
    agent.url = (second := keep(Proxy(server.url))).url
    agent.read(10)
    assert server.seen[-1].messages[: len(before)] == before
    assert "use Decimal" in server.seen[-1].text
    assert second.saying("works from memory")
