"""Real pi goes on after a reply that the window cuts."""

import pytest

from lab import homes, workload
from lab.agent import prose
from lab.apis import Say
from lab.llama import Llama
from lab.product import LCS, totals
from lab.scripted import Scripted

pytestmark = pytest.mark.live

CONTENT = prose(5500)[:20_000]
WRITE = ("call_write", "write", {"path": "large.txt", "content": CONTENT})
SMALL_WRITE = ("call_write", "write", {"path": "large.txt", "content": "small"})


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(Say(calls=[SMALL_WRITE], thought=prose(5000), length=5000), id="thinking"),
        pytest.param(Say(calls=[WRITE], length=6000), id="a large write", marks=pytest.mark.slow),
    ],
)
def test_a_long_reply_at_seventy_percent(keep, tmp_path, reply):
    server = keep(Scripted(keep(Llama(16384))))
    reads = iter(workload.reads(workload.modules(tmp_path)))
    server.script.append(reply)

    def read_until_seventy_percent(seen):
        is_early = seen.kind == "turn" and all(earlier.prompt + earlier.output < 11_500 for earlier in server.seen)
        return next(reads) if is_early else Scripted.reply(server, seen)

    server.reply = read_until_seventy_percent
    environment = homes.pi_environment(tmp_path / "home", server.url, 16384, limit=16384)

    done = workload.run([LCS, "run", "--", "pi", "-p", workload.TASK], environment, tmp_path)

    assert done.stdout.strip() == "All done.", done.stderr
    assert (tmp_path / "large.txt").read_text() == reply.calls[0][2]["content"]
    assert sum(seen.was_cut for seen in server.seen) == 1
    assert server.refused == []
    assert totals() == server.totals()
