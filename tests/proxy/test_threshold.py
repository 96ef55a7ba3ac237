"""The threshold: when the watchdog compacts, waits, pauses and is armed again."""

import pytest

from lab.agent import Agent
from lab.product import Proxy, lcs, status
from lab.stories import with_nothing_to_free


def test_it_pauses_without_spending_the_models_time(proxy, server, api):
    with_nothing_to_free(proxy, api)
    assert status()["watchdog"] == "paused"
    assert "(paused)" in status()["line"]
    assert server.of_kind("summary") == []
    [notice] = proxy.saying("Paused")
    assert "lcs clear" in notice
    assert "lcs clear" in lcs("status").stderr
    assert "lcs clear" in lcs("status", "--tmux").stdout


def test_paused_it_still_rescues_a_request_that_does_not_fit(proxy, server, api):
    agent = with_nothing_to_free(proxy, api)
    for _ in range(30):
        agent.read(80)
    assert server.of_kind("summary")
    assert server.refused == []
    assert status()["watchdog"] == "paused"


def test_it_rearms_five_points_under_the_threshold(proxy, server, api):
    agent = with_nothing_to_free(proxy, api)
    server.engine.window = 9000  # the request is now at 76%
    agent.read(10)
    assert status()["watchdog"] == "paused"
    server.engine.window = 10000
    agent.read(10)
    assert status()["watchdog"] == "armed"
    assert proxy.saying("Rearmed")


def test_it_waits_a_turn_if_only_the_newest_exchange_is_in_the_way(agent, server):
    agent.ask("Go.")
    agent.read(6700)
    assert status()["watchdog"] == "armed"
    assert server.of_kind("summary") == []
    agent.read(10)
    assert status()["compactions"] == 1


@pytest.mark.parametrize(
    "off",
    [{"LITTLE_CODER_NO_COMPACT_WATCHDOG": "1"}, *({"LITTLE_CODER_COMPACT_AT_PERCENT": p} for p in ("0", "-3", "100"))],
)
def test_off_it_only_meters_and_guards(keep, server, off):
    agent = Agent(keep(Proxy(server.url, **off)).url, max_tokens=4000)
    agent.add_user("Go.").read(7000)
    agent.options["max_tokens"] = 1
    agent.read(3000)
    assert [seen.kind for seen in server.seen] == ["turn", "turn"]
    assert status()["watchdog"] == "off"
    assert status()["trims"] == 1
    assert server.seen[-1].limit == 1
    assert "(" not in status()["line"]


@pytest.mark.parametrize(("percent", "compacts"), [("40%", True), (" 40.5\r", True), ("", False), ("soon", False)])
def test_the_threshold_is_a_setting(keep, server, percent, compacts):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_AT_PERCENT=percent)).url)
    agent.add_user("Go.").read(3000)
    agent.read(1000)
    assert status()["compactions"] == compacts
    assert status()["watchdog"] == "armed"
