"""A real agent's shell runs `lcs recall`, and the model gets a dropped line back."""

import pytest

from lab import homes, workload
from lab.agent import filler
from lab.apis import Say
from lab.llama import Llama
from lab.marks import slow_except
from lab.product import LCS
from lab.scripted import Scripted

pytestmark = pytest.mark.live

AGENTS = {
    "pi": (homes.pi_environment, ["pi", "-p"], "path", 8192, 9),
    "opencode": (homes.opencode_environment, ["opencode", "run"], "filePath", 20480, 10),
}


@pytest.mark.parametrize("name", slow_except(["pi"], AGENTS))
def test_a_dropped_line_is_recalled(keep, tmp_path, project, name):
    set_up, command, key, window, files = AGENTS[name]
    server = keep(Scripted(keep(Llama(window))))
    (project / "net.ini").write_text(f"{filler(300)}\nwhimbrel_port = 7413\n{filler(300)}")
    paths = [project / name for name in ["net.ini", *workload.modules(project, files)]]
    server.script.extend(workload.reads(paths, key=key))
    server.script.append(Say(calls=[("call_r", "bash", {"command": "lcs recall whimbrel port", "description": "x"})]))

    done = workload.run(
        [LCS, "run", "--", *command, workload.TASK], set_up(tmp_path / "home", server.url, window), project
    )

    assert done.returncode == 0, done.stderr
    before, after = server.of_kind("turn")[-2:]
    assert "[Dropped: " in before.text
    assert "7413" not in before.text
    assert "whimbrel_port = 7413" in after.messages[-1]["content"]
