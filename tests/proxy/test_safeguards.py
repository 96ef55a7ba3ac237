"""Rules that leave no trace in an ordinary run. Each is checked by what the server sees, with default settings."""

from itertools import pairwise

import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.product import Proxy
from lab.scripted import Scripted
from lab.stand_in import StandIn

pytestmark = pytest.mark.idle


def shows_file(server, number):
    """Whether the latest turn showed that file's text."""
    return f"f{number} 20 " in server.of_kind("turn")[-1].text


def test_a_side_request_stores_no_edit(agent, server):
    agent.ask("Go.")
    agent.read(2500)
    agent.read(2500)
    side = agent.fork().add_user(f"[SUGGESTION MODE: what might the user type?]\n{filler(3500)}")
    side.send()
    assert not shows_file(server, 1), "it had to be compacted to fit"

    agent.ask("Thanks.")
    assert shows_file(server, 1)
    assert shows_file(server, 2)


def test_a_model_whose_summaries_fail_is_asked_ever_less_often(agent, server):
    server.summary = Say("")
    agent.add_user("Go.")
    for _ in range(13):  # neither a fold nor a drop can shorten the replies of the task in hand
        agent.add_reads(10)
        agent.messages[-2]["content"] = filler(450, "note")
    asked_at = []
    for turn in range(9):
        before = len(server.of_kind("summary"))
        agent.read(10)
        if len(server.of_kind("summary")) > before:
            asked_at.append(turn)
    assert [later - earlier for earlier, later in pairwise(asked_at)] == [1, 2, 4]


@pytest.mark.parametrize(("longest_reply", "compacts"), [(100, False), (3000, True)])
def test_room_is_kept_for_the_longest_recent_reply(agent, server, longest_reply, compacts):
    server.script.append(Say("Let me see.", length=longest_reply))
    agent.ask("Go.")
    for _ in range(4):
        agent.read(1400)
    assert shows_file(server, 1) != compacts
    assert all(turn.prompt + longest_reply < server.engine.window for turn in server.of_kind("turn"))


@pytest.mark.parametrize("is_hybrid", [True, False])
def test_a_compaction_places_checkpoints_until_the_model_shows_that_it_needs_none(keep, is_hybrid):
    server = keep(Scripted(StandIn(8192)))
    server.engine.is_hybrid = is_hybrid
    agent = Agent(keep(Proxy(server.url)).url)
    agent.ask("Go.")
    for compaction in range(2):
        agent.add_user("And the next files.")
        oldest = agent.files + 1
        agent.read(1400)
        while shows_file(server, oldest):
            before = len(server.seen)
            agent.read(1400)
        *earlier, turn = server.seen[before:]
        checkpoints = [seen for seen in earlier if seen.kind == "checkpoint"]
        assert bool(checkpoints) == (is_hybrid or compaction == 0)
        assert all(turn.text.startswith(checkpoint.text) for checkpoint in checkpoints)
