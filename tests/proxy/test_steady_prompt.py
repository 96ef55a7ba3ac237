"""A system prompt that changes in mid-run does not cost the history."""

import pytest

from lab.agent import Agent, filler
from lab.product import Proxy, conversations, lcs, status
from littlecoder_status.watchdog import prompts

BASE = "You are a coding agent.\n" + filler(600, "rule")


def card(name):
    return f"\n\n## Skill: {name}\n" + filler(120, name)


def at_work(url, **options):
    agent = Agent(url, system=BASE + card("reading"), **options).add_user("Go.").add_reads(1500)
    agent.read(500)
    return agent


@pytest.mark.every_api
def test_a_new_card_costs_only_the_card_and_the_message(proxy, server, api):
    agent = at_work(proxy.url, api=api)
    for old, new in [("reading", "editing"), ("editing", "testing")]:
        before = server.seen[-1]
        agent.system = BASE + card(new)
        agent.ask(f"Now do the {new}.")
        sent = server.seen[-1]
        assert sent.messages[: len(before.messages)] == before.messages
        assert sent.fresh < 450
        gone, _, added = sent.text.rpartition(prompts.NO_LONGER_HOLDS)[2].partition(prompts.NOW_HOLDS)
        assert f"## Skill: {old}" in gone
        assert card(new).strip() in added
        assert added.endswith(f"Now do the {new}.")
    assert lcs("log").stdout.count("Kept the system prompt as it was") == 2


def test_a_change_of_mode_reaches_the_model_at_once_even_between_two_calls(agent, server):
    agent.system = BASE + "\nPlan mode is on: do not change any file."
    agent.add_user("Go.").read(1500)
    agent.system = BASE + "\nPlan mode is off: you may change files."
    agent.read(20)
    assert (
        server.seen[-1]
        .messages[-1]["content"]
        .endswith(
            f"{prompts.SYSTEM_CHANGED}\n{prompts.NO_LONGER_HOLDS}\nPlan mode is on: do not change any file.\n"
            f"{prompts.NOW_HOLDS}\nPlan mode is off: you may change files.\n{prompts.END_OF_THE_CHANGE}"
        )
    )


def test_it_survives_a_restart_and_forget_removes_it(keep, proxy, server, state):
    agent = at_work(proxy.url)
    agent.system = BASE + card("editing")
    agent.ask("Edit it.")
    before = server.seen[-1]
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    agent.read(20)
    assert server.seen[-1].messages[: len(before.messages)] == before.messages
    assert any(b"Skill: editing" in path.read_bytes() for path in state.iterdir())
    lcs("forget", conversations()[0]["id"])
    assert not any(b"Skill: " in path.read_bytes() for path in state.iterdir())


def test_switched_off_it_forwards_each_prompt_and_stores_none(keep, server, state):
    agent = at_work(keep(Proxy(server.url, LITTLE_CODER_NO_STEADY_PROMPT="1")).url)
    agent.system = BASE + card("editing")
    agent.ask("Edit it.")
    assert server.seen[-1].body["messages"] == agent.body["messages"]
    assert not any(b"rule 20 " in path.read_bytes() for path in state.iterdir())


@pytest.mark.parametrize("occasion", ["a compaction", "a large change", "other tools"])
def test_the_new_prompt_is_adopted_when_holding_the_old_would_save_little(proxy, server, occasion):
    agent = at_work(proxy.url)
    agent.system = BASE + card("editing")
    agent.ask("Edit it.")
    if occasion == "a compaction":
        while not status()["compactions"]:
            agent.read(1200)
    elif occasion == "a large change":
        agent.system += filler(900, "more")
        agent.read(20)
    else:
        agent.as_("pi").read(20)
    assert server.seen[-1].messages[0]["content"] == agent.system
    assert prompts.SYSTEM_CHANGED not in server.seen[-1].text
