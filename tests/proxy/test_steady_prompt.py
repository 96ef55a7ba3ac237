"""A system prompt that changes in mid-run does not cost the history."""

from datetime import datetime, timedelta

import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.product import Proxy, conversations, lcs, status
from lab.stand_in import StandIn
from littlecoder_status.conversation.identify import assign
from littlecoder_status.watchdog import prompts

BASE = "You are a coding agent.\n" + filler(600, "rule")
RULES = "You are a coding agent.\nNever run git push.\n" + filler(300, "rule")
ONLY_THE_INSTRUCTION = 300
"""The most tokens that a summary request reads afresh if it extends the cached prompt."""


def card(name, size=120):
    return f"\n\n## Skill: {name}\n{filler(size, name)}"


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


def holding_a_note(url, server, card_size=120):
    agent = Agent(url, system=RULES + card("reading", card_size))
    agent.ask("Build the shop.")
    agent.read(2000)
    agent.system = RULES + card("editing", card_size)
    agent.read(1000)
    assert prompts.SYSTEM_CHANGED in server.seen[-1].text
    return agent


def think_aloud(agent, size):
    """Sends a step whose bulk is the text of the reply, which no drop takes away."""
    agent.add_reads(10)
    agent.messages[-2]["content"] = filler(size, f"step{agent.files}")
    agent.send()


def extends(seen, earlier):
    return seen.messages[: len(earlier.messages)] == earlier.messages


def test_lcs_compact_is_written_from_the_cache_while_a_note_is_held(proxy, server):
    agent = holding_a_note(proxy.url, server)
    lcs("compact")
    assert server.of_kind("summary")[0].fresh < ONLY_THE_INSTRUCTION
    agent.ask("Go on.")
    assert server.seen[-1].messages[0]["content"] == agent.system


def test_a_summary_at_the_threshold_is_written_from_the_cache_while_a_note_is_held(proxy, server):
    agent = Agent(proxy.url, system=RULES + card("reading"))
    agent.ask("Build the shop.")
    agent.system = RULES + card("editing")
    while not server.of_kind("summary"):
        assert agent.files < 60
        before = server.seen[-1]
        think_aloud(agent, 1100)
    assert prompts.SYSTEM_CHANGED in before.text
    assert server.of_kind("summary")[0].cached >= before.prompt - 16
    assert server.seen[-1].messages[0]["content"] == agent.system


def test_a_summary_that_fails_adopts_no_system_prompt(proxy, server):
    agent = holding_a_note(proxy.url, server)
    before = server.seen[-1]
    server.summary = Say("")
    lcs("compact", expect=1)
    agent.ask("Go on.")
    assert extends(server.seen[-1], before)
    assert "Took up" not in lcs("log").stdout


def test_a_system_prompt_is_not_adopted_in_the_place_of_a_compaction(proxy, server):
    """Without the note the request would be under the threshold again."""
    agent = holding_a_note(proxy.url, server, card_size=300)
    while not status()["compactions"]:
        assert agent.files < 60
        assert server.seen[-1].messages[0] == server.seen[0].messages[0]
        assert "Took up" not in lcs("log").stdout
        agent.read(200)
    assert "Took up" in lcs("log").stdout


@pytest.mark.idle
@pytest.mark.parametrize("command", ["compact", "handover"])
def test_a_summary_after_idle_work_is_written_from_what_that_has_read(agent, proxy, server, command):
    agent.add_user("Build the shop.")
    for _ in range(3):
        agent.add_reads(1000, thought="Let me think about which file comes next.")
    server.script.append(Say("The shop is built.", thought="That was the last file."))
    agent.send()
    proxy.finish_idle_work()
    assert server.of_kind("idle")
    lcs(command)
    assert server.of_kind("summary")[0].fresh < ONLY_THE_INSTRUCTION


class ThinkingSwitchAtTheEnd(StandIn):
    """As in Qwen3.5's template, switching thinking off changes only the start of the coming reply."""

    def turns(self, chat):
        *turns, start_of_the_reply = super().turns(chat | {"chat_template_kwargs": None})
        thinks = (chat.get("chat_template_kwargs") or {}).get("enable_thinking", True)
        return [*turns, start_of_the_reply + ("<think>\n" if thinks else "<think>\n\n</think>\n\n")]


def test_a_note_stays_when_thinking_is_switched_off_and_the_template_keeps_the_cache(proxy, server):
    server.engine = ThinkingSwitchAtTheEnd(8192)
    agent = holding_a_note(proxy.url, server)
    before = server.seen[-1]
    agent.options["chat_template_kwargs"] = {"enable_thinking": False}
    agent.ask("Go on.")
    assert extends(server.seen[-1], before)
    assert server.seen[-1].fresh < 100


@pytest.mark.parametrize("next_card", ["", card("editing")], ids=["it leaves", "another takes its place"])
def test_a_rule_that_the_system_prompt_still_has_is_not_revoked_with_a_card(proxy, server, next_card):
    agent = Agent(
        proxy.url, system=f"{RULES}\n\n## Skill: git\nCommit often.\nNever run git push.\nWrite short subjects."
    )
    agent.ask("Build the shop.")
    agent.read(2000)
    agent.system = RULES + next_card
    agent.ask("Go on.")
    revoked = server.seen[-1].text.partition(prompts.NO_LONGER_HOLDS)[2].partition(prompts.NOW_HOLDS)[0]
    assert "Commit often." in revoked
    assert "Never run git push." not in revoked


def test_with_the_watchdog_off_notes_do_not_fill_the_window(keep, server):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_NO_COMPACT_WATCHDOG="1")).url)
    for turn in range(40):
        agent.system = RULES + card(f"s{turn}", 250)
        agent.ask(f"Task {turn}.")


@pytest.mark.parametrize("next_messages", [("Fix the cart.", "Fix the feed."), ("Go on.", "Go on.")])
def test_two_projects_that_open_alike_each_keep_their_system_prompt(proxy, server, next_messages):
    greeting = Say("Hello! How can I help you today?")
    agents = [Agent(proxy.url, system=f"{RULES}\nThe working folder is /{name}.") for name in ("shop", "blog")]
    for agent in agents:
        server.script.append(greeting)
        agent.ask("hi")
        assert server.seen[-1].messages == agent.body["messages"]
        agent.add_reply()
    for agent, text in zip(agents, next_messages, strict=True):
        agent.messages.append({"role": "user", "content": text})
        agent.send()
        assert server.seen[-1].messages == agent.body["messages"]
    for agent in agents:
        agent.read(100)
        assert server.seen[-1].messages == agent.body["messages"]


def test_the_model_learns_in_the_newest_turn_that_a_held_clock_has_moved_far(proxy, server, monkeypatch):
    class Clock:
        time = datetime(2026, 1, 5, 10, 0)

        def now(self, zone=None):
            return self.time

    clock = Clock()
    monkeypatch.setattr(assign, "datetime", clock)
    agent = Agent(proxy.url, system=f"{RULES}\nIt is 10:00.").add_user("Go.")
    agent.read(20)
    for minutes, notes in [(10, 0), (180, 1), (10, 1), (60, 2)]:
        before = server.seen[-1]
        clock.time += timedelta(minutes=minutes)
        agent.system = f"{RULES}\nIt is {clock.time:%H:%M}."
        agent.read(20)
        assert extends(server.seen[-1], before)
        assert server.seen[-1].text.count("now shows") == notes
    note = prompts.CLOCK_HAS_MOVED.format(held="10:00", current="14:20")
    assert server.seen[-1].messages[-1]["content"].endswith(note)
    assert lcs("log").stdout.count("Told the model the time") == 2


@pytest.mark.every_api
def test_a_note_on_a_result_stays_there_after_esc(proxy, server, api):
    agent = at_work(proxy.url, api=api)
    agent.system = BASE + card("editing")
    agent.read(100)
    noted = server.seen[-1]
    agent.messages.append({"role": "user", "content": "Stop, and use tabs."})
    agent.send()
    assert server.seen[-1].text.count(prompts.SYSTEM_CHANGED) == 1
    assert noted.messages[-1] in server.seen[-1].messages
    assert lcs("log").stdout.count("Kept the system prompt as it was") == 1


def test_a_prompt_that_was_adopted_at_a_compaction_stays_after_esc(proxy, server):
    agent = at_work(proxy.url)
    agent.system = BASE + card("editing")
    while not status()["compactions"]:
        agent.read(1200)
    compacted = server.seen[-1]
    assert compacted.messages[0]["content"] == agent.system
    agent.messages.append({"role": "user", "content": "Stop, and use tabs."})
    agent.send()
    assert server.seen[-1].messages[0]["content"] == agent.system
    assert server.seen[-1].fresh < 50
