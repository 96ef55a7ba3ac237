"""The manual's blocks, pasted into the real programs."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from lab import homes, install, workload
from lab.llama import Llama, free_port, is_healthy
from lab.long_runs import AGENTS, PI_READS, script_the_run
from lab.marks import slow_except
from lab.product import Served, eventually, lcs, status
from lab.scripted import Scripted

pytestmark = pytest.mark.live
DOCS = Path(__file__).parents[2] / "docs"
RUNS = {
    "pi": AGENTS["pi"],
    "little-coder": (homes.little_coder_environment, ["little-coder", "-p"], PI_READS, 16384, 24),
    "opencode": AGENTS["opencode"],
    "qwen-code": AGENTS["qwen"],
    "codex": AGENTS["codex"],
    "cline": AGENTS["cline"],
    "mini-swe-agent": AGENTS["mini"],
}
NO_TELEMETRY = {"settings.json": homes.QWEN_CALLS_NOBODY, "config.toml": homes.CODEX_CALLS_NOBODY}


def section(heading, served):
    text = (DOCS / "agents.md").read_text("utf-8").replace("http://127.0.0.1:8686", served.url)
    return text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def paste(text, home):
    for path, block in re.findall(r"(?s)`~/([^`]+)`:\n\n```\w+\n(.*?)```", text):
        extra = NO_TELEMETRY.get(Path(path).name, {})
        (home / path).write_text(extra + block if path.endswith(".toml") else json.dumps(extra | json.loads(block)))


def shell_block(text):
    found = re.search(r"(?s)```sh\n(.*?)\n```", text)
    return found and found[1]


@pytest.mark.parametrize("name", slow_except(["pi"], RUNS))
def test_with_its_block_an_agent_leaves_compacting_to_lcs(keep, tmp_path, project, name):
    set_up, (program, *arguments), reply, window, files = RUNS[name]
    server = keep(Scripted(keep(Llama(window))))
    script_the_run(server, project, program, reply, window, files)
    served = keep(Served(server.url))
    home, text = tmp_path / "home", section(name, served)
    # The lab's own set-up leads nowhere, and its files are replaced or removed. So the blocks have to be enough.
    environment = set_up(home, "http://127.0.0.1:0", window)
    (home / ".cline/data/settings/providers.json").unlink(missing_ok=True)
    (home / ".config/mini-swe-agent/.env").unlink(missing_ok=True)
    paste(text, home)
    command = f"{shell_block(text) or program} {shlex.join([*arguments, workload.TASK])}"

    done = workload.run(["bash", "-ec", command], environment | {"MSWEA_CONFIGURED": "true"}, project)

    assert "All done." in done.stdout, done.stdout + done.stderr
    assert server.refused == []
    assert not server.script
    assert status()["compactions"] >= 1
    assert "by itself" not in "".join(served.said)
    context = json.loads(lcs("context", "--json").stdout)
    smallest = int(re.search(r"Smallest window: (\d+)k", text)[1]) * 1024
    assert context["opening_tokens"] <= smallest / 3


@pytest.mark.slow
def test_with_its_block_aider_is_counted(keep, tmp_path, project):
    server = keep(Scripted(keep(Llama(8192))))
    served = keep(Served(server.url, LITTLE_CODER_NO_COMPACT_WATCHDOG="1"))
    environment = homes.aider_environment(tmp_path / "home", "http://127.0.0.1:0", 8192)
    command = shell_block(section("aider", served)) + " --yes-always --message Hello"
    done = workload.run(["bash", "-ec", command], environment, project)
    assert done.returncode == 0, done.stderr
    assert (status()["model"], status()["input"]) == ("qwen3.6", server.totals()["input"])


def test_the_servers_command_line_passes_the_doctor():
    port = free_port()
    line = shell_block((DOCS / "servers.md").read_text("utf-8"))
    line = line.replace("qwen3.6.gguf", str(install.hybrid_model())).replace("8080", str(port))
    path = f"{Path(install.llama_server()).parent}{os.pathsep}{os.environ['PATH']}"

    with subprocess.Popen(["bash", "-c", f"exec {line} -t 1 --offline"], env=os.environ | {"PATH": path}) as server:
        try:
            eventually(lambda: is_healthy(f"http://127.0.0.1:{port}"))
            assert "checkpoint" in lcs("doctor", "--upstream", f"127.0.0.1:{port}").stdout
        finally:
            server.kill()
