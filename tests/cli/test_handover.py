"""`lcs handover`."""

import pytest

from lab.product import Proxy, ask_to_compact, lcs, status, totals
from lab.stories import ready_to_compact
from littlecoder_status.watchdog import prompts


@pytest.mark.every_api
def test_a_handover_has_a_fresh_summary_and_leaves_the_prompt_as_it_is(agent, server):
    ready_to_compact(agent.as_("pi"))
    lcs("pin", "use Decimal")
    text = lcs("handover").stdout
    for part in [prompts.CARRIED_OVER, "Build the shop.", "src/file2.py", "All done.", "SCRIPTED", "use Decimal"]:
        assert part in text
    assert "lcs recall" not in text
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
