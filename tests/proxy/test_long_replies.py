"""Long replies: room is kept for them, and one that the window cuts is tried again."""

import httpx
import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.product import lcs, status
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


def test_a_stream_that_has_begun_an_action_breaks_off_and_the_retry_has_room(proxy, server):
    agent = Agent(proxy.url, tools=None).add_user("Go.").add_user("More.", after=filler(6000))
    action = Say(f"<write_to_file>{filler(3000)}</write_to_file>", length=3000)
    server.reply = lambda seen: server.summary if seen.kind == "summary" else action
    with pytest.raises(httpx.RemoteProtocolError):
        agent.send()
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
@pytest.mark.xfail(strict=True, reason="lcs records only the second try, while the agent sends both back")
def test_a_compaction_after_a_second_try_holds_at_the_next_message(proxy, server, api):
    agent = at_three_quarters(proxy, api)
    server.script.append(Say(filler(2500, "answer"), length=2500))
    agent.send()
    server.summary = Say("Written after the second try.")
    lcs("compact")
    agent.ask("Go on.")
    assert "no longer applies" not in lcs("log").stdout
    assert server.summary.text in server.seen[-1].text
