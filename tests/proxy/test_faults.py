"""Each fault ends with the agent's next request working, and the totals right."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from lab.agent import Agent, filler
from lab.apis import Say, reply_in
from lab.marks import slow_except
from lab.product import Proxy, Served, conversations, eventually, lcs, status, totals
from lab.scripted import Scripted
from lab.stories import on_the_brink, stay_at_work


def holding(server, holds):
    """Hold the first request that matches, until its sender hangs up."""
    held, over = threading.Event(), threading.Event()

    def intercept(handler, seen):
        if held.is_set() or not holds(seen):
            return False
        held.set()
        handler.hung_up()
        over.set()
        return True

    server.intercept = intercept
    return held, over


def answered(server, kind):
    return [seen for seen in server.of_kind(kind) if seen.status == 200]


def kill_during(keep, server, agent, served, holds):
    held, _ = holding(server, holds)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(agent.send)
        assert held.wait(30)
        served.process.kill()
        assert isinstance(sending.exception(), httpx.TransportError)
    agent.url = keep(Served(server.url)).url


@pytest.mark.parametrize("during", ["summary", "turn"])
def test_killed_in_mid_compaction_it_writes_no_finished_summary_again(keep, server, api, during):
    stay_at_work(server)
    served = keep(Served(server.url))
    agent = on_the_brink(Agent(served.url, api))
    kill_during(keep, server, agent, served, lambda seen: seen.kind == during)
    killed = server.seen[-1]
    agent.send()
    assert server.of_kind(during)[-1].raw == killed.raw
    assert len(answered(server, "summary")) == 1
    assert status()["compactions"] == 1
    assert status()["watchdog"] == "armed"
    assert totals() == server.totals()


def ten_windows(url, api):
    agent = Agent(url, api).add_user("The first task.")
    for n in range(80):
        if n == 40:
            agent.add_reads(20_000)
        else:
            agent.add_explanation(800)
        if n % 25 == 20:
            agent.add_user(f"Task {n}.")
    return agent


def test_a_resumed_history_of_ten_windows_is_compacted_in_pieces_that_fit(proxy, server, api):
    agent = ten_windows(proxy.url, api)
    agent.send()
    pieces = server.of_kind("summary")
    assert server.refused == []
    assert status()["compactions"] == 1
    assert proxy.saying("No usable") == []
    assert all(any(f"f{n} 1 " in piece.text for piece in pieces) for n in range(1, 80))
    assert all("SCRIPTED SUMMARY" in piece.text for piece in pieces[1:])
    assert all(part in server.seen[-1].text for part in ["The first task.", "Task 70.", "src/file79.py", "f80 1 "])
    agent.read(10)
    assert server.seen[-1].cached == server.seen[-2].prompt
    assert totals() == server.totals()


def test_killed_between_pieces_it_goes_on_from_the_last(keep, server, api):
    stay_at_work(server)
    served = keep(Served(server.url))
    agent = ten_windows(served.url, api)
    kill_during(keep, server, agent, served, lambda _: len(server.seen) == 4)
    agent.send()
    assert server.seen[4].raw == server.seen[3].raw
    assert sum("f1 1 " in piece.text for piece in server.of_kind("summary")) == 1
    assert totals() == server.totals()


def test_a_server_that_dies_in_mid_stream_and_restarts(keep, agent, server):
    agent.ask("Go.")
    server.intercept = lambda handler, _: handler.send_events([b": begun\n\n", b'data: {"cho'], end=False)
    with pytest.raises(httpx.RemoteProtocolError):  # half an answer must not pass for a whole one
        agent.read(100)
    server.close()
    agent.send(expect=502)
    restarted = keep(Scripted(server.engine, server.server_port))
    agent.send()
    assert totals() == server.totals(server.seen + restarted.seen)


@pytest.mark.usefixtures("no_early_sign_of_life")
def test_a_server_that_is_loading_costs_no_summary(agent, server):
    on_the_brink(agent)
    routes, server.engine.routes = server.engine.routes, set()
    loading = {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}}
    server.intercept = lambda handler, _: handler.send_json(503, loading)
    assert "Loading model" in agent.send(expect=503).text
    assert status()["n_ctx"] == 8192
    server.engine.routes, server.intercept = routes, lambda *_: False
    agent.send()
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert totals() == server.totals()


def test_a_client_that_leaves_before_the_first_byte(agent, server):
    agent.ask("Go.")
    _, over = holding(server, lambda _: True)
    with pytest.raises(httpx.ReadTimeout):
        agent.read(100, timeout=httpx.Timeout(30, read=0.5))
    assert over.wait(30)
    agent.send()
    assert totals() == server.totals()


def test_the_same_request_twice_at_once_gets_one_summary(agent, server):
    on_the_brink(agent)
    with ThreadPoolExecutor() as pool:
        for response in pool.map(lambda _: agent.send(), range(2)):
            assert reply_in(agent.api, response).text == "All done."
    assert server.kinds[1:] == ["summary", "turn", "turn"]
    assert server.seen[-1].raw == server.seen[-2].raw
    agent.read(10)
    assert totals() == server.totals()


@pytest.mark.parametrize("proxies", slow_except([2], [1, 2]))
def test_eight_conversations_share_proxies_and_one_store(keep, server, api, proxies):
    urls = [keep(Served(server.url)).url for _ in range(proxies)]

    def own_reply(seen):
        return Say(f"{'Summary' if seen.kind == 'summary' else 'Reply'} of {seen.headers['x-who']}.")

    def work(n):
        agent = Agent(urls[n % proxies], api, headers={"x-who": f"agent{n}"})
        agent.ask(f"Task {max(n, 1)}.")  # the first two have the same opening
        agent.ask("Go on.")
        for _ in range(8 + n % 3):
            agent.explain(900)

    server.reply = own_reply
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert server.refused == []
    assert all(seen.text.count(" of agent") == seen.text.count(f" of {seen.headers['x-who']}") for seen in server.seen)

    def totals_agree():
        true = [server.totals([seen for seen in server.seen if seen.headers["x-who"] == f"agent{n}"]) for n in range(8)]
        listed = [{key: row[key] for key in true[0]} for row in conversations()]
        return sorted(listed, key=str) == sorted(true, key=str)

    eventually(totals_agree)  # idle work may be under way


def test_two_proxies_may_take_turns_at_one_conversation(keep, agent, server):
    urls = [agent.url, keep(Proxy(server.url)).url]
    agent.ask("Go. " + filler(50))
    for turn in range(20):
        agent.url = urls[turn % 2]
        agent.explain(700)
    assert status()["compactions"] == len(server.of_kind("summary"))
    assert totals() == server.totals()
    assert "did not reuse" not in lcs("why").stdout
