"""Real agents on stock settings, through `lcs run`, on a real llama-server."""

import time
from itertools import pairwise

import pytest

from lab import homes, workload
from lab.apis import Say
from lab.llama import Llama
from lab.long_runs import AGENTS, script_the_run
from lab.marks import slow_except
from lab.product import LCS, lcs, status, totals
from lab.scripted import Scripted
from lab.stand_in import StandIn

pytestmark = pytest.mark.live


IN_CI = ["codex"]
THREE_WINDOWS = ["codex for three windows", "mini", "cline"]


@pytest.mark.parametrize("name", slow_except(IN_CI, AGENTS))
def test_an_agent_outlives_its_window(keep, tmp_path, project, name):
    set_up, command, reply, window, files = AGENTS[name]
    server = keep(Scripted(keep(Llama(window))))
    script_the_run(server, project, command[0], reply, window, files)
    environment = set_up(tmp_path / "home", server.url, window)
    before = {path: path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file()}

    done = workload.run([LCS, "run", "--", *command, workload.TASK], environment, project)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "All done." in done.stdout
    assert server.refused == []
    assert not server.script
    main = [seen for seen in server.seen if seen.messages[0] == server.of_kind(server.scripted_kind)[0].messages[0]]
    assert [seen.text[:200] for seen in server.of_kind("plain") if seen not in main and "title" not in seen.text] == []
    assert status()["compactions"] >= 1
    for turn, summary in pairwise(main):
        if summary.kind == "summary":
            assert summary.cached >= turn.prompt - 16, "a summary request extends the cached prompt"
    assert workload.TASK in main[-1].text
    assert totals() == server.totals(main)
    assert totals()["input"] >= window * (3 if name in THREE_WINDOWS else 1)
    assert {path: path.read_bytes() for path in before} == before


LONG_RUNS = {
    "8 tasks on a hybrid model": (8, 4, 8192, True),
    "10 tasks": (10, 6, 16384, False),
    "60 reads": (1, 60, 16384, False),
}
"""The tasks, the reads in each, the window, and whether the model is hybrid."""


@pytest.mark.parametrize("name", slow_except(["8 tasks on a hybrid model"], LONG_RUNS))
def test_pi_finishes_a_long_run_and_keeps_its_dialogue(keep, tmp_path, project, name):
    tasks, reads, window, hybrid = LONG_RUNS[name]
    server = keep(Scripted(keep(Llama(window, hybrid=hybrid))))
    steps = workload.reads(workload.modules(project, tasks * reads))
    messages = [f"Task {task}: read the next {reads} modules." for task in range(tasks)]
    answers = [f"The modules of task {task} are all in order, and none imports sys." for task in range(tasks)]
    for task, answer in enumerate(answers):
        server.script.extend([*steps[task * reads : (task + 1) * reads], Say(answer, thought=workload.THOUGHT)])
    environment = homes.pi_environment(tmp_path / "home", server.url, server.engine.window)

    done = workload.run([LCS, "run", "--", "pi", "-p", *messages], environment, project)

    assert done.stdout.strip() == answers[-1], done.stderr
    assert server.refused == server.of_kind("summary") == []
    assert status()["compactions"] >= 3
    assert tasks == 1 or lcs("log").stdout.count("by folding finished tasks") >= 3
    assert all(said in server.of_kind("turn")[-1].text for said in [*messages, *answers[:-1]])
    assert totals() == server.totals()


REMINDERS = {
    "a user message": 'pi.sendUserMessage("Heard.", { deliverAs: "followUp" })',  # as little-coder's evidence store
    "a custom message": 'pi.sendMessage({ customType: "note", content: "Heard." }, { deliverAs: "followUp" })',
}


@pytest.mark.parametrize("version", slow_except(["pi"], ["pi", "old-pi", "little-coders-pi"]))
@pytest.mark.parametrize("reminder", slow_except(["a user message"], REMINDERS))
def test_other_extensions_of_pi_hear_of_our_compactions_and_the_answer_is_the_last_word(
    keep, tmp_path, project, version, reminder
):
    listener = f'export default (pi) => pi.on("session_compact", () => {REMINDERS[reminder]})'
    (tmp_path / "listener.js").write_text(listener)
    server = keep(Scripted(StandIn(8192)))
    server.script.extend(workload.reads(workload.modules(project, 24)))
    # These steps are too small for a compaction, so that each one is followed by a call.
    server.script.extend(Say(calls=[(f"call_last{n}", "bash", {"command": "true"})]) for n in range(3))
    server.script.append(Say("THE ANSWER."))
    turns = len(server.script)
    server.intercept = lambda *_: time.sleep(0.2)  # the extension reads a file that lcs writes a few times a second
    command = [LCS, "run", "--", "pi", "-e", tmp_path / "listener.js", "-p", workload.TASK]

    done = workload.run(command, homes.pi_environment(tmp_path / "home", server.url, 8192, version=version), project)

    assert done.stdout.strip() == "THE ANSWER.", done.stderr
    assert len(server.of_kind("turn")) == turns
    reminded = [seen for seen in server.of_kind("turn") if seen.text.endswith("Heard.")]
    assert len(reminded) == status()["compactions"] >= 2


@pytest.mark.slow
def test_aider_is_metered_and_knows_the_window(keep, tmp_path, project):
    server = keep(Scripted(keep(Llama(8192))))
    environment = homes.aider_environment(tmp_path / "home", server.url, 8192)
    small, *large = workload.modules(project, 4)
    typed = f"What is this?\nAnd why?\n/add {' '.join(large)}\nAnd these?\n"
    done = workload.run([LCS, "run", "--", "aider", "--yes-always", small], environment, project, typed=typed)
    assert "exceeds the 8,192 token limit" in " ".join(done.stdout.split())
    assert "The files added to the chat take about" in done.stderr
    assert totals() == server.totals()
    assert status()["watchdog"] == "off"
