"""Real pi goes on after Esc."""

import pytest

from lab import homes
from lab.apis import CHAT, Say, unfinished_stream
from lab.llama import Llama
from lab.product import LCS
from lab.scripted import Scripted
from lab.tmux import Tmux

pytestmark = pytest.mark.live


def test_escape_and_then_a_message(keep, tmp_path):
    def begin_and_wait(handler, seen):
        return len(server.seen) == 1 and (
            handler.send_events(unfinished_stream(CHAT, {}, Say("Let me see")), end=False) and handler.hung_up(120)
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
