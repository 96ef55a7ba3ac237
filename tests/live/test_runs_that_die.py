"""Real pi goes on after a reply that the window cuts, and after Esc."""

import json

import pytest

from lab import homes, workload
from lab.agent import filler
from lab.apis import CHAT, Say
from lab.llama import Llama
from lab.product import LCS, totals
from lab.screenshots import Sighted, images_in, png
from lab.scripted import Scripted
from lab.tmux import Tmux

pytestmark = pytest.mark.live

NOTE_THE_SIZES = """import { appendFileSync } from "node:fs";
const usual = globalThis.fetch;
export default () => {
  globalThis.fetch = (url, options) => (appendFileSync(SIZES, `${options?.body?.length ?? 0} `), usual(url, options));
};"""
CONTENT = filler(5500)[:20_000]
WRITE = ("call_write", "write", {"path": "large.txt", "content": CONTENT})
SMALL_WRITE = ("call_write", "write", {"path": "large.txt", "content": "small"})


@pytest.mark.parametrize(
    "reply",
    [Say(calls=[SMALL_WRITE], thought=filler(5000), length=5000), Say(calls=[WRITE], length=6000)],
    ids=["thinking", "a large write"],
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


def test_escape_and_then_a_message(keep, tmp_path):
    def begin_and_wait(handler, seen):
        return len(server.seen) == 1 and (
            handler.send_events(CHAT.stream({}, Say("Let me see"), 0, 0)[:1], end=False) and handler.hung_up(120)
        )

    server = keep(Scripted(keep(Llama(8192))))
    server.intercept = begin_and_wait
    tmux = keep(Tmux(homes.pi_environment(tmp_path / "home", server.url, 8192), tmp_path))
    tmux.type(f"{LCS} run -- pi")
    tmux.wait_for("?/8.2k (auto)")
    tmux.type("Read them.")
    tmux.wait_for("Let me see")
    tmux("send-keys", "Escape")
    tmux.wait_for("aborted")
    tmux.type("No, list them.")
    tmux.wait_for("All done.")
    assert "Read them.\n\nNo, list them." in server.seen[-1].text


@pytest.mark.parametrize("count", [24, pytest.param(72, marks=pytest.mark.slow)])
def test_pi_finishes_its_screenshots_and_stops_sending_those_that_are_hidden(keep, tmp_path, project, count):
    server = keep(Scripted(Sighted(12288)))
    for number in range(count):
        (project / f"{number}.png").write_bytes(png(number))
        server.script.append(Say(calls=[(f"call_{number:04}", "read", {"path": f"{number}.png"})]))
    sizes = tmp_path / "sizes.txt"
    (tmp_path / "sizes.js").write_text(NOTE_THE_SIZES.replace("SIZES", json.dumps(str(sizes))))
    environment = homes.pi_environment(tmp_path / "home", server.url, 12288)

    command = [LCS, "run", "--", "pi", "-e", tmp_path / "sizes.js", "-p", "Look at each."]
    done = workload.run(command, environment, project)

    assert done.stdout.strip() == "All done.", done.stderr
    assert server.refused == []
    seen = {image for turn in server.of_kind("turn") for image in images_in(turn.body)}
    assert len(seen) == count
    assert min(map(len, seen)) > 100_000
    assert max(map(int, sizes.read_text().split())) < 14 * max(map(len, seen))
