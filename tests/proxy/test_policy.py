import pytest

from lab.agent import Agent, filler
from lab.product import Proxy, lcs, status


def crowded(proxy, api):
    """An agent whose own request leaves a compaction nothing to free."""
    agent = Agent(proxy.url, api)
    agent.ask(filler(6200))
    for _ in range(3):
        agent.read(80)
    return agent


def test_it_pauses_without_spending_the_models_time(proxy, server, api):
    crowded(proxy, api)
    assert status()["watchdog"] == "paused"
    assert "(paused)" in status()["line"]
    assert server.of_kind("summary") == []
    [notice] = proxy.saying("Paused")
    assert "lcs clear" in notice
    assert "lcs clear" in lcs("status").stderr
    assert "lcs clear" in lcs("status", "--tmux").stdout


def test_paused_it_still_rescues_a_request_that_does_not_fit(proxy, server, api):
    agent = crowded(proxy, api)
    for _ in range(30):
        agent.read(80)
    assert server.of_kind("summary")
    assert server.refused == []
    assert status()["watchdog"] == "paused"


def test_clear_zeroes_and_rearms_at_once_and_cuts_the_next_request(proxy, server, api):
    agent = crowded(proxy, api)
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


@pytest.mark.every_api
def test_the_model_reads_the_pins_after_a_clear_and_after_the_next_compaction(agent, server):
    agent.ask("The old task.")
    lcs("pin", "Never touch prod.")
    lcs("clear")
    agent.ask("The new task.")
    first = server.seen[-1].messages[1]["content"]
    assert first.index("Never touch prod.") < first.index("The new task.")
    while not server.of_kind("summary"):
        agent.explain(1500)
    assert server.seen[-1].text.count("Never touch prod.") == 1
    assert not any("The old task." in seen.text for seen in server.seen[1:])


def test_the_agents_own_clear_is_a_new_armed_conversation(proxy, server, api):
    crowded(proxy, api)
    Agent(proxy.url, api).ask("Afresh.")
    assert status()["watchdog"] == "armed"
    assert status()["input"] == server.seen[-1].fresh


def test_it_rearms_five_points_under_the_threshold(proxy, server, api):
    agent = crowded(proxy, api)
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


def test_an_overflow_that_only_the_server_sees_is_rescued(keep, server, api):
    server.engine.routes.clear()
    agent = Agent(keep(Proxy(server.url)).url, api)
    agent.ask("Go.")
    assert "/~33k" in status()["line"]
    for _ in range(12):
        agent.read(1500)
    assert len(server.refused) == 1
    assert status()["n_ctx"] == 8192
    assert status()["n_ctx_source"] == "the server's overflow error"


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
