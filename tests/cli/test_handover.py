"""`lcs handover`."""

import threading
from subprocess import PIPE, Popen

import pytest

from lab.agent import Agent
from lab.product import LCS, Proxy, ask_to_compact, eventually, latest_id, lcs, status, totals
from lab.stories import ready_to_compact
from littlecoder_status.conversation.background import orders
from littlecoder_status.conversation.prompt import fit
from littlecoder_status.watchdog import prompts


@pytest.mark.every_api
def test_a_handover_has_a_fresh_summary_and_leaves_the_prompt_as_it_is(agent, server):
    ready_to_compact(agent.as_("pi"))
    lcs("pin", "use Decimal")
    text = lcs("handover").stdout
    for part in [prompts.CARRIED_OVER, "Build the shop.", "src/file2.py", "All done.", "SCRIPTED", "use Decimal"]:
        assert part in text
    assert "lcs recall" not in text
    lcs("unpin", "1")  # or the next request would bring it
    agent.ask("Next.")
    assert server.seen[-1].asked == agent.body
    assert status()["compactions"] == 0
    assert totals() == server.totals()


def test_without_a_proxy_a_handover_says_what_it_lacks(keep, agent, server, stop):
    ready_to_compact(agent)
    stop()
    assert "stores no transcript" in lcs("handover", expect=1).stderr
    agent.url = (second := keep(Proxy(server.url))).url
    ask_to_compact()
    agent.ask("Next.")
    second.close()
    lcs("pin", "use Decimal")
    given = lcs("handover")
    assert "nothing that happened since" in given.stderr
    assert all(part in given.stdout for part in ["SCRIPTED SUMMARY", "use Decimal", prompts.REST_IS_MISSING])


def test_a_second_handover_waits_for_the_first(agent, server, proxy):
    names = []
    for one in (agent, Agent(proxy.url)):
        ready_to_compact(one)
        names.append(latest_id())
    may_write = threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and not may_write.wait(60)
    commands = []
    for name in names:
        commands.append(Popen([LCS, "handover", name], stdout=PIPE, stderr=PIPE, encoding="utf-8"))
        assert commands[-1].stderr.readline() == "Writing a summary…\n"
    assert len(eventually(lambda: server.of_kind("summary"))) == 1
    may_write.set()
    assert all("SCRIPTED SUMMARY" in command.communicate()[0] for command in commands)


@pytest.mark.own_fault
@pytest.mark.parametrize(
    ("command", "module", "name"), [("handover", orders, "fresh_summary"), ("compact", fit, "most_tokens")]
)
def test_a_fault_of_our_own_during_an_order_is_named(agent, monkeypatch, command, module, name):
    ready_to_compact(agent)
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    assert "lcs failed (ZeroDivisionError" in lcs(command, expect=1).stderr
