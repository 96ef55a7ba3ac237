"""Identity: a request finds its conversation, even if the agent rewrites the history."""

import copy
import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from lab.agent import Agent, filler, tool
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, conversations, lcs, status, totals
from lab.stories import after_a_summary

either_ids = pytest.mark.parametrize("counts_calls", [False, True], ids=["random ids", "counted ids"])
REWRITES = {
    "change": lambda text, chance: f"{text[: len(text) // 2]} {chance.random()} {text[len(text) // 2 :]}",
    "wrap": lambda text, _: f"<system-reminder>{text}</system-reminder>",
    "add": lambda text, chance: f"{text}\n[note {chance.random()}]",
    "drop": lambda text, _: text[:10],
}


def test_what_agents_change_between_turns_keeps_the_conversation(agent, server):
    after_a_summary(agent, server, "<system-reminder>Monday</system-reminder>Go.")
    agent.system += " Today is Tuesday."
    agent.messages[0]["content"] = [{"type": "text", "text": "<system-reminder>Tuesday</system-reminder>Go."}]
    function = agent.messages[1]["tool_calls"][0]["function"]
    function["arguments"] = json.dumps(json.loads(function["arguments"]), indent=1)
    agent.messages[2]["content"] = "[Old tool result content cleared]"
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert len(server.of_kind("summary")) == 1
    assert totals() == server.totals()


@pytest.mark.parametrize("at", [0, 2], ids=["words", "output"])
def test_a_summary_never_reaches_a_look_alike_whose_replies_prove_nothing(agent, server, at):
    agent.counts_calls = True
    twin = copy.deepcopy(after_a_summary(agent, server))
    twin.messages[at]["content"] = "Something else. " * 50
    server.summary = Say("The twin's own summary.")
    twin.send()
    assert "SCRIPTED SUMMARY" not in server.seen[-1].text


def test_two_conversations_with_one_opening_are_told_apart_by_their_replies(proxy, server, api):
    server.script.extend([Say("First answer."), Say("A second, much longer answer.")])
    one, other = Agent(proxy.url, api), Agent(proxy.url, api)
    one.ask("Go.")
    other.ask("Go.")
    one.ask("More.")
    assert totals() == server.totals(server.seen[0::2])
    other.ask("More.")
    assert totals() == server.totals(server.seen[1::2])


def test_a_header_names_the_conversation(proxy, server):
    Agent(proxy.url, headers={"x-session-id": "a"}).ask("Go.")
    Agent(proxy.url, headers={"x-session-id": "b"}).ask("Go.")
    Agent(proxy.url, headers={"X-Session-Id": "a"}).ask("Another opening.")
    assert totals() == server.totals(server.seen[0::2])


@pytest.mark.parametrize("size", [700, 3000])
def test_another_agent_that_carries_a_conversation_on_comes_to_be_watched(agent, server, size):
    agent.add_user("Go.").read(10)
    agent.system, agent.options["tools"] = "You are a reviewer.", [tool("read")]
    for _ in range(15):
        agent.read(size)
    assert status()["compactions"] > 0
    assert server.refused == []


def test_a_chat_without_tools_is_a_conversation_when_it_is_alone(proxy, server, api):
    agent = Agent(proxy.url, api, tools=None)
    for n in range(12):
        agent.add_user(f"Question {n}", after="word " * 800).send()
    assert status()["compactions"] == 1
    ask_to_compact()
    agent.ask("One more question.")
    assert server.refused == []
    assert "tool_choice" not in server.of_kind("summary")[0].body


@either_ids
def test_a_clock_in_the_first_message_costs_neither_summaries_nor_the_cache(agent, server, counts_calls):
    agent.counts_calls = counts_calls
    agent.add_user("")
    for turn in range(25):
        now = datetime.now() + timedelta(seconds=5 * turn)
        agent.system = f"You are a coding agent. It is {now:%I:%M %p}."
        agent.messages[0]["content"] = f"Fix the parser.\nCurrent time: {now.astimezone(UTC).isoformat()}"
        (agent.add_explanation(560) if turn else agent).send()
    turns = server.of_kind("turn")
    assert len(server.of_kind("summary")) == 2
    assert sum(turn.cached < before.prompt for before, turn in pairwise(turns)) == 2
    assert lcs("log").stdout.count("Kept a clock in the prompt") == 1
    assert len(conversations()) == 1
    assert totals() == server.totals()


@either_ids
@pytest.mark.parametrize("are_present", [False, True])
@pytest.mark.parametrize("opening", [[], ["Hello."]], ids=["two tasks", "two forks"])
def test_a_time_that_the_user_typed_is_never_rewritten(proxy, server, counts_calls, are_present, opening):
    now = [f"{datetime.now() + timedelta(minutes=ahead):%H:%M}" for ahead in (0, 1)]
    agents = [Agent(proxy.url), Agent(proxy.url)]
    for agent, time in zip(agents, now if are_present else ["10:30", "14:45"], strict=True):
        agent.counts_calls = counts_calls
        for text in [*opening, f"Run the backup at {time}."]:
            agent.ask(text)
    for agent in agents * 2:
        agent.read(10)
        assert server.seen[-1].asked == agent.body


def test_the_user_can_correct_a_time_in_a_message_that_is_not_answered_yet(agent, server):
    agent.add_user("Go.").ask("Set the alarm for 10:00.")
    agent.messages[-1]["content"] = "Set the alarm for 11:00."
    agent.send()
    assert server.seen[-1].asked == agent.body


@either_ids
@pytest.mark.parametrize("kept", [16, 1])
def test_old_results_that_the_agent_rewrites_cost_no_summary(agent, server, counts_calls, kept):
    agent.counts_calls = counts_calls
    agent.ask("Go.")
    for _ in range(36):
        agent.add_reads(700).messages[-2]["content"] = "Hm. " * 100
        for result in [message for message in agent.messages if message["role"] == "tool"][:-kept]:
            result["content"] = "Old output: (60 lines omitted)"
        agent.send()
    assert 1 <= len(server.of_kind("summary")) <= 7
    assert totals() == server.totals()


@pytest.mark.parametrize(
    "wrapped",
    [
        "<system-reminder>\nThe user sent the following message:\n{}\n\nPlease address it.\n</system-reminder>",
        "<system-reminder>Queued while you worked: {}</system-reminder>",
    ],
)
def test_a_message_that_comes_wrapped_and_later_bare_is_kept(agent, server, wrapped):
    agent.add_user("Go.").read(100)
    agent.add_reads(100).messages.append(typed := {"role": "user", "content": wrapped.format("Use tabs.")})
    while not server.of_kind("summary"):
        agent.explain(1500)
    assert "Use tabs." in server.seen[-1].text
    typed["content"] = "Use tabs."
    agent.read(10)
    assert "# The user wrote\nUse tabs." in server.seen[-1].text
    assert len(server.of_kind("summary")) == 1


@either_ids
def test_the_order_of_nested_keys_does_not_matter(agent, server, counts_calls):
    agent.counts_calls = counts_calls
    agent.add_user("Go.").explain(5500)
    agent.add_calls(("edit", {"change": {"old": "a", "new": "b"}}, filler(1500))).send()
    agent.messages[-2]["tool_calls"][0]["function"]["arguments"] = '{"change": {"new": "b", "old": "a"}}'
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert len(server.of_kind("summary")) == 1


def test_a_conversation_that_stops_sending_its_tools_is_still_watched(keep, server, api):
    agent = Agent(keep(Proxy(server.url, {})).url, api)
    agent.add_user("Go.").read(100)
    agent.options["tools"] = None
    for _ in range(8):
        agent.read(1500)
    assert server.refused == []
    assert totals() == server.totals()


def test_a_client_without_tools_is_watched_beside_an_agent(agent, proxy, server, api):
    agent.ask("Go.")
    chat = Agent(proxy.url, api, system="You chat.", tools=None)
    for n in range(14):
        chat.add_user(f"Question {n}", after="word " * 800).send()
    assert server.refused == []
    assert status()["compactions"] == 1
    assert totals() == server.totals(server.seen[1:])


def test_a_new_branch_with_the_same_replies_does_not_get_the_old_ones_summary(agent, server):
    agent.counts_calls = True
    agent.add_user("Go.").read(10)
    agent.explain(5500)
    agent.read(1500)
    del agent.messages[3:]
    agent.messages[2]["content"], agent.files = "Another result.", 1
    agent.send()
    agent.read(10)
    agent.read(10)
    assert server.seen[-1].asked == agent.body


def test_the_store_grows_linearly(proxy, server, state):
    def size():
        with closing(sqlite3.connect(state / "lcs.sqlite3")) as store:
            return sum(len(line) for line in store.iterdump())

    server.engine.window = 2048
    agent, sizes = Agent(proxy.url).add_user("Go."), []
    for _ in range(4):
        for _ in range(5):
            for _ in range(8):
                agent.add_explanation(50)
            agent.send()
        sizes.append(size())
    assert len(server.of_kind("summary")) >= 15
    assert sizes[3] - sizes[2] <= 1.1 * (sizes[1] - sizes[0])


def rewritten(messages, chance, ways):
    """As an agent might send them: any text but the model's may differ, and any turn but the recent ones be gone."""
    sent = []
    for at, message in enumerate(copy.deepcopy(messages)):
        if message["role"] != "assistant" and chance.random() < 0.3:
            message["content"] = REWRITES[chance.choice(ways)](message["content"], chance)
        sent.append(message)
        if message["role"] == "tool" and "add" in ways and chance.random() < 0.1:
            sent.append({"role": "user", "content": "<system-reminder>Mind the todo list.</system-reminder>"})
        if at == 2 and "drop" in ways and len(messages) > 12 and chance.random() < 0.5:
            del sent[1:]
    return sent


@settings(max_examples=6, phases=[Phase.generate])
@given(seed=st.integers(), ways=st.lists(st.sampled_from(list(REWRITES)), min_size=1, unique=True))
def test_whatever_an_agent_rewrites(proxy, server, api, seed, ways):
    chance, server.engine.window = random.Random(seed), 4096
    server.seen.clear()
    server.reply = lambda seen: Say(f"Summary of {seen.headers['x-who']}." if seen.kind == "summary" else "Fine.")
    pair = [Agent(proxy.url, api, headers={"x-who": who}).add_user("Go.") for who in ("ann", "bob")]

    def send(agent, messages):
        sender = copy.copy(agent)
        sender.messages = rewritten(messages, chance, ways)
        sender.send()
        return server.seen[-1]

    for _ in range(14):
        size = chance.choice([100, 400, 700])
        for agent in pair:
            send(agent, agent.add_explanation(size).messages)

    for who, other in [("ann", "bob"), ("bob", "ann")]:
        own = [seen for seen in server.seen if seen.headers["x-who"] == who]
        assert not any(f"of {other}" in seen.text for seen in own), "look-alikes never get each other's text"
        read = [json.dumps(seen.messages) for seen in own if seen.kind == "summary"]
        calls = [message["tool_calls"][0]["id"] for message in pair[who == "bob"].messages if "tool_calls" in message]
        oldest_read = [next(call for call in calls if call in summary) for summary in read]
        assert len(set(oldest_read)) == len(read) >= 1, "no summary starts at the same turn as another"
        assert all(f"Summary of {who}" in summary for summary in read[1:]), "each builds on the one before"
    assert "Summary of" not in send(pair[0], pair[0].messages[:5]).text, "a rewind undoes a compaction"


@settings(max_examples=6, phases=[Phase.generate])
@given(seed=st.integers(), differs_at=st.sampled_from([0, 2, 4, 6]), lag=st.sampled_from([0, 1, 3, 12]))
def test_look_alikes_with_the_very_same_replies_keep_apart(proxy, server, seed, differs_at, lag):
    server.engine.window = 4096
    server.seen.clear()
    server.reply = lambda seen: Say(f"Summary of {seen.headers['x-who']}." if seen.kind == "summary" else "Fine.")
    model = Agent(proxy.url).add_user(f"Task {seed}.")
    model.counts_calls = True
    for _ in range(11):
        model.add_explanation(500)
    requests = []
    for delay, who in [(0, "ann"), (lag + 0.5, "bob")]:
        messages = copy.deepcopy(model.messages)
        messages[differs_at]["content"] += f"\nThe key of {who}."
        requests += [(turn + delay, who, messages[: 2 * turn + 1]) for turn in range(12)]
    for _, who, messages in sorted(requests):
        model.messages, model.headers = messages, {"x-who": who}
        model.send()
        assert f"of {'bob' if who == 'ann' else 'ann'}" not in server.seen[-1].text
    assert len(server.of_kind("summary")) == 4
