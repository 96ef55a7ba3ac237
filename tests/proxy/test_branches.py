"""What is made on one branch of a conversation holds on every branch that contains it, and on no other."""

import threading

import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, conversations, eventually, latest_id, lcs, status
from lab.stories import build_the_shop
from littlecoder_status.conversation.background import idle
from littlecoder_status.watchdog import prompts


def summarised(agent, server, text):
    server.summary = Say(f"The database is {text}.")
    ask_to_compact()
    agent.ask("Go on.")
    assert text in server.seen[-1].messages[1]["content"]


def extends(seen, earlier):
    return seen.messages[: len(earlier.messages)] == earlier.messages


@pytest.mark.idle
@pytest.mark.parametrize("counts_calls", [False, True])
def test_a_summary_of_idle_work_stays_off_a_branch_with_the_same_reply(agent, server, proxy, monkeypatch, counts_calls):
    monkeypatch.setattr(idle, "DELAY_SECONDS", 0)
    agent.counts_calls, server.summary = counts_calls, Say("The user chose MySQL.")
    postgres = build_the_shop(agent).fork()
    server.script.extend([Say("Done."), Say("Done.")])
    server.intercept = lambda _, seen: seen.kind == "turn" and ask_to_compact()
    agent.ask("use MySQL")
    proxy.finish_idle_work()
    server.intercept = lambda *_: False
    assert len(server.of_kind("summary")) == 1

    postgres.ask("use Postgres")
    postgres.ask("Go on.")
    assert "MySQL" not in server.of_kind("turn")[-1].text
    agent.ask("Go on.")
    assert "The user chose MySQL." in server.of_kind("turn")[-1].text
    assert len(server.of_kind("summary")) == len(conversations()) == 1


@pytest.mark.parametrize("counts_calls", [False, True])
def test_each_branch_keeps_its_own_summary_and_all_share_the_pins(agent, server, proxy, counts_calls):
    agent.counts_calls = counts_calls
    build_the_shop(agent)
    lcs("pin", "SHARED")
    other = agent.fork()
    agent.ask("Take way A.")
    agent.read(900)
    lcs("pin", "FROM A")
    summarised(agent, server, "MySQL")
    last_of_a = server.seen[-1]

    server.summary = Say("The database is open.")
    ask_to_compact()
    other.ask("Take way B.")
    assert "SHARED" in server.seen[-1].text
    assert "FROM A" in server.seen[-1].text
    assert "MySQL" not in server.seen[-1].text
    assert proxy.saying("no longer applies")
    assert lcs("summary").stdout == "The database is open.\n"

    agent.ask("More of A.")
    assert extends(server.seen[-1], last_of_a)
    assert lcs("pin").stdout == "1. SHARED\n2. FROM A\n"
    assert lcs("summary").stdout == "The database is MySQL.\n"
    assert len(server.of_kind("summary")) == 2


def test_a_compaction_at_the_fork_leaves_the_older_branch_its_prefix(agent, server):
    other = build_the_shop(agent).fork()
    agent.ask("Take way A.")
    last_of_a = server.seen[-1]
    later = other.fork()
    other.ask(f"Take way B. {filler(5000)}")
    assert status()["compactions"] == 1
    agent.ask("More of A.")
    assert extends(server.seen[-1], last_of_a)
    later.ask("Take way C.")
    assert prompts.COMPACTED in server.seen[-1].text, "a branch that leaves afterwards has it for nothing"


def test_a_note_on_the_system_prompt_belongs_to_its_branch(proxy, server):
    agent = build_the_shop(Agent(proxy.url, system=filler(300, "rule")))
    other = agent.fork()
    agent.system += "\nPlan only."
    agent.ask("Take way A.")
    last_of_a = server.seen[-1]
    assert prompts.SYSTEM_CHANGED in last_of_a.text
    other.ask("Take way B.")
    assert server.seen[-1].asked == other.body
    agent.ask("More of A.")
    assert extends(server.seen[-1], last_of_a)


@pytest.mark.idle
def test_a_late_summary_of_another_proxy_is_discarded(keep, agent, server, proxy, monkeypatch):
    monkeypatch.setattr(idle, "DELAY_SECONDS", 0)
    build_the_shop(agent)
    release = threading.Event()

    def hold_the_first_summary(_, seen):
        if seen.kind == "turn" and not server.of_kind("summary"):
            ask_to_compact()
        elif server.of_kind("summary") == [seen]:
            release.wait(30)

    server.intercept = hold_the_first_summary
    server.script.append(Say("Done."))
    agent.ask("And then?")
    eventually(lambda: server.of_kind("summary"))
    agent.url = keep(Proxy(server.url, LITTLE_CODER_NO_IDLE_WORK="1")).url
    summarised(agent, server, "NEWER")
    server.summary = Say("The database is LATE.")
    release.set()
    proxy.finish_idle_work()
    agent.ask("And now?")
    assert "NEWER" in server.seen[-1].text
    assert status()["compactions"] == 1


def test_a_clone_gets_a_copy_of_the_pins_and_the_handover_of_the_point_where_it_left(proxy, server):
    agent = build_the_shop(Agent(proxy.url, headers={"x-session-id": "one"}))
    early = agent.fork(headers={"x-session-id": "three"})
    agent.ask("Use decimals.")
    lcs("pin", "use Decimal")
    summarised(agent, server, "MySQL")
    last = server.seen[-1]

    agent.fork(headers={"x-session-id": "two"}).ask("In the clone.")
    assert extends(server.seen[-1], last)
    assert lcs("pin").stdout == "1. use Decimal\n"
    assert "fork of another conversation" in lcs("log").stdout
    lcs("unpin", "--conversation", latest_id(), "1")
    assert "no pins" in lcs("pin").stdout
    early.ask("In the fork.")
    assert server.seen[-1].asked == early.body
    assert "no pins" in lcs("pin").stdout
    agent.ask("In the first.")
    assert lcs("pin").stdout == "1. use Decimal\n"
    assert (len(conversations()), len(server.of_kind("summary"))) == (3, 1)


def test_shortening_what_the_model_has_read_is_a_compaction_after_a_change_of_branch_too(agent, server):
    agent.ask(filler(4000))
    agent.read(10)
    agent.fork().ask("Another way.")
    server.engine.window = 4096
    agent.read(10)
    assert "Shortened your message" in lcs("log").stdout
    assert status()["compactions"] == 1
