"""Long replies: room is kept for them, and one that the window cuts is continued."""

import json

import pytest

from lab.agent import Agent, filler, prose
from lab.apis import CHAT, Say
from lab.product import lcs, status, totals
from lab.stories import LONG_THOUGHT, at_three_quarters, shows_file


def test_a_conversation_that_has_shown_long_replies_keeps_room_for_them(proxy, server, api):
    agent = at_three_quarters(proxy, api)
    for _ in range(12):
        server.script.append(LONG_THOUGHT)
        agent.read(300)
    assert sum(seen.was_cut for seen in server.seen) == 1
    assert status()["compactions"] <= 3


def test_a_huge_limit_alone_brings_no_compaction(proxy, server, api):
    at_three_quarters(proxy, api).send()
    assert status()["compactions"] == 0


def test_a_reply_without_end_is_asked_for_only_twice(proxy, server, api):
    agent = at_three_quarters(proxy, api)
    server.script.append(Say(thought="On and on.", length=99_000))
    agent.send()
    assert len(server.of_kind("turn")) == 3
    assert not agent.reply.stops_short
    assert "Give the server a larger window" in agent.reply.text


@pytest.mark.every_api
@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("thought_tokens", [2400, 100])
def test_a_reply_that_meets_the_end_of_the_window_is_continued(proxy, server, api, streams, thought_tokens):
    agent = at_three_quarters(proxy, api)
    agent.options["stream"] = streams
    say = Say(prose(2500 - thought_tokens, "answer"), thought=prose(thought_tokens, "thought"), length=2500)
    server.script.append(say)
    agent.send()
    first, second = server.of_kind("turn")[-2:]
    assert first.was_cut
    assert first.output + second.output < 2510
    assert (agent.reply.thought, agent.reply.text, agent.reply.stops_short) == (say.thought, say.text, False)
    assert totals() == server.totals()


@pytest.mark.every_api
def test_our_note_between_two_tries_is_never_the_models_words(proxy, server, api):
    server.engine.continues = False
    agent = at_three_quarters(proxy, api)
    server.script.append(say := Say(prose(2500, "answer"), length=2500))
    agent.send()
    assert agent.reply.text.endswith(f"so the reply starts again.]\n\n{say.text}")
    agent.ask("continue")
    for _ in range(6):
        agent.read(1200)
    assert status()["compactions"] > 1
    assert not any("[lcs" in seen.text for seen in server.seen)


@pytest.mark.parametrize("continues", [True, False])
def test_json_that_meets_the_end_of_the_window_comes_whole(proxy, server, continues):
    server.engine.continues = continues
    agent = at_three_quarters(proxy, CHAT)
    agent.options["response_format"] = {"type": "json_object"}
    server.script.append(say := Say(json.dumps({"text": prose(2500, "value")}), length=2500))
    agent.send()
    assert agent.reply.text == say.text


@pytest.mark.parametrize("continues", [True, False])
def test_an_action_in_the_text_is_continued_or_else_an_error(proxy, server, continues):
    server.engine.continues = continues
    agent = Agent(proxy.url, tools=None).add_user("Go.").add_user("More.", after=filler(6000))
    action = Say(f"<write_to_file>{prose(3000)}</write_to_file>", length=3000)
    server.reply = lambda seen: server.summary if seen.kind == "summary" else action
    if not continues:
        assert "cannot be taken back" in agent.send().text
    agent.send()
    assert agent.reply.text == action.text


@pytest.mark.idle
@pytest.mark.parametrize(("longest_reply", "compacts"), [(100, False), (3000, True)])
def test_room_is_kept_for_the_longest_recent_reply(agent, server, longest_reply, compacts):
    server.script.append(Say("Let me see.", length=longest_reply))
    agent.ask("Go.")
    for _ in range(4):
        agent.read(1400)
    assert shows_file(server, 1) != compacts
    assert all(turn.prompt + longest_reply < server.engine.window for turn in server.of_kind("turn"))


@pytest.mark.every_api
def test_a_compaction_after_a_second_try_holds_at_the_next_message(proxy, server, api):
    agent = at_three_quarters(proxy, api)
    server.engine.continues = False
    server.script.append(Say(prose(2500, "answer"), length=2500))
    agent.send()
    server.summary = Say("Written after the second try.")
    lcs("compact")
    agent.ask("Go on.")
    assert "no longer applies" not in lcs("log").stdout
    assert server.summary.text in server.seen[-1].text
