"""Checkpoints: a hybrid model gets one where the next compaction will change the prompt."""

import pytest

from lab.agent import Agent
from lab.product import Proxy
from lab.scripted import Scripted
from lab.stand_in import StandIn
from lab.stories import shows_file

pytestmark = pytest.mark.idle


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
