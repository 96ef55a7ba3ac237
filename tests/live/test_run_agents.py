"""Real agents on stock settings, through `lcs run`, on a real llama-server."""

import re

import pytest

from lab import homes, workload
from lab.apis import Say
from lab.llama import TEMPLATE, Llama
from lab.product import LCS, status, totals
from lab.scripted import Scripted

pytestmark = pytest.mark.live

AGENTS = {
    "pi": (homes.pi_environment, ["pi", "-p"], ("read", "path"), 8192, 12),
    "opencode": (homes.opencode_environment, ["opencode", "run"], ("read", "filePath"), 16384, 10),
    "qwen": (homes.qwen_environment, ["qwen", "-p"], ("read_file", "file_path"), 28672, 18),
}


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_goes_past_a_compaction(keep, tmp_path, project, name):
    set_up, command, read, window, files = AGENTS[name]
    server = keep(Scripted(keep(Llama(window))))
    server.script.extend(workload.reads([project / name for name in workload.modules(project, files)], *read))
    environment = set_up(tmp_path / "home", server.url, window)
    before = {path: path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file()}

    done = workload.run([LCS, "run", "--", *command, workload.TASK], environment, project)

    assert done.returncode == 0, done.stderr
    assert done.stdout.strip()[-9:] == "All done."
    assert "lcs:" not in done.stderr
    assert server.refused == []
    assert list(server.script) == []
    summaries = server.of_kind("summary")
    assert len(summaries) == status()["compactions"] >= 1
    assert min(summary.cached / summary.prompt for summary in summaries) >= 0.95
    assert [seen.text[:200] for seen in server.of_kind("plain") if "title generator" not in seen.text] == []
    main = [seen for seen in server.seen if seen.body.get("tools") == summaries[0].body["tools"]]
    assert min(seen.body.get("max_completion_tokens") or seen.body["max_tokens"] for seen in main) >= 1024
    assert totals() == server.totals(main)
    assert {path: path.read_bytes() for path in before} == before


def test_aider_gets_true_totals_as_one_conversation(keep, tmp_path, project):
    server = keep(Scripted(keep(Llama(16384))))
    environment = homes.aider_environment(tmp_path / "home", server.url, 16384)
    command = [LCS, "run", "--", "aider", "--yes-always", *workload.modules(project, 1)]
    done = workload.run(command, environment, project, typed="What is this?\nAnd why?\n")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(server.seen) == 2
    assert server.refused == []
    assert totals() == server.totals()
    assert status()["watchdog"] == "off"
    assert "(auto)" not in status()["line"]


def test_codex_gets_true_totals(keep, tmp_path, project):
    # It opens with two system and two user turns, which the strict template refuses.
    (lenient := tmp_path / "lenient.jinja").write_text(re.sub(r"\{\{ raise_exception.*?\}\}", "", TEMPLATE.read_text()))
    server = keep(Scripted(keep(Llama(32768, "--chat-template-file", lenient))))
    server.script.extend(Say(calls=[(f"call_{n}", "exec_command", {"cmd": f"echo {n}"})]) for n in range(3))
    environment = homes.codex_environment(tmp_path / "home", server.url)
    done = workload.run([LCS, "run", "--", "codex", "exec", "--skip-git-repo-check", "Count."], environment, project)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == "All done."
    assert len(server.seen) == 4
    assert server.refused == []
    assert totals() == server.totals()
    assert status()["cache_hit"] > 90
    assert "(auto)" not in status()["line"]
