"""A person resumes a session in real pi, and compacts it before the first message."""

import os

import pytest

from lab import homes, workload
from lab.product import LCS, eventually
from lab.tmux import Tmux

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.mark.parametrize("version", ["pi", "old-pi", "little-coders-pi"])
def test_a_resumed_session_is_read_ahead_and_can_be_compacted_at_once(keep, server, tmp_path, project, version):
    server.script.extend(workload.reads(workload.modules(project, 3)))
    environment = homes.pi_environment(tmp_path / "home", server.url, 8192, version=version)
    environment |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    workload.run([LCS, "run", "--", "pi", "-p", "Read them."], environment, project)
    turns = server.of_kind("turn")

    tmux = keep(Tmux(environment, project, 110, 60))
    tmux.type(f"{LCS} run -- pi -c")
    [read_ahead] = eventually(lambda: server.of_kind("idle"), patience=60)
    assert read_ahead.messages[:-2] == turns[-1].messages
    assert read_ahead.body["tools"] == turns[-1].body["tools"]
    tmux.wait_for("(auto)")
    tmux.type("/compact")
    tmux.wait_for("which freed")
    assert server.of_kind("turn") == turns

    tmux.type("And now?")
    [sent] = eventually(lambda: server.of_kind("turn")[len(turns) :])
    assert "SCRIPTED SUMMARY" in sent.text
