"""The main job: real pi's long run stays alive on a real llama-server."""

import pytest

from lab import homes, workload
from lab.apis import Say
from lab.llama import Llama
from lab.product import Served, status, totals
from lab.scripted import SUMMARY, Scripted

pytestmark = pytest.mark.live


@pytest.mark.parametrize("pi_api", ["openai-completions", pytest.param("anthropic-messages", marks=pytest.mark.slow)])
def test_pi_makes_sixty_reads_in_a_16k_window_with_summaries_alone(keep, tmp_path, pi_api):
    server = keep(Scripted(keep(Llama(16384))))
    names = workload.modules(tmp_path)
    server.script.extend(workload.reads(names))
    server.summary = Say(SUMMARY)
    # `lcs serve` cannot tell that pi has left, and idle work would change the figures while they are checked.
    served = keep(Served(server.url, LITTLE_CODER_COMPACT_WITH="summary", LITTLE_CODER_NO_IDLE_WORK="1"))
    environment = homes.pi_environment(tmp_path / "home", served.url, 16384, pi_api, compaction={"enabled": False})

    done = workload.run(["pi", "-p", workload.TASK], environment, tmp_path)

    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == "All done."
    turns, summaries = server.of_kind("turn"), server.of_kind("summary")
    assert len(turns) == 61
    assert server.refused == []
    assert server.of_kind("plain") == []
    assert min(turn.body.get("max_completion_tokens") or turn.body["max_tokens"] for turn in turns) >= 1024
    assert len(summaries) == status()["compactions"] >= 2
    assert min(summary.cached / summary.prompt for summary in summaries) >= 0.95
    assert server.totals()["input"] / workload.tokens_read_once(server) <= 1.10
    handover = turns[-1].messages[1]["content"]
    assert workload.TASK in handover
    assert [name for name in names if name not in str(turns[-1].messages)] == []
    assert totals() == server.totals()
    assert status()["context_tokens"] == turns[-1].prompt + turns[-1].output
