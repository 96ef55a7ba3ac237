"""Real agents make an edit, fail one, fail a command and time out. Their profiles read what they really sent."""

import pytest

from lab import homes, workload
from lab.apis import CHAT, Say
from lab.marks import slow_except
from lab.product import LCS
from lab.scripted import Scripted
from lab.stand_in import StandIn
from littlecoder_status import dialects
from littlecoder_status.watchdog.history.history import History
from littlecoder_status.watchdog.history.steps import steps_of
from littlecoder_status.watchdog.transcript.transcript import Transcript

pytestmark = pytest.mark.live

FAILING, SLOW = "echo 'no rule for it'; exit 3", "tail -f /dev/null"
WINDOW = 65536


def patch(path, old):
    return f"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+new\n*** End Patch\nEOF"


# How it is set up and started; its calls to read, to edit and to run; and how the failing and the slow command end.
AGENTS = {
    "pi": (
        homes.pi_environment,
        ["pi", "-p"],
        lambda path: ("read", {"path": path}),
        lambda path, old: ("edit", {"path": path, "edits": [{"oldText": old, "newText": "new"}]}),
        lambda command: ("bash", {"command": command, "timeout": 1}),
        ['failed, exit code 3: "no rule for it"', 'failed: "Command timed out'],
    ),
    "opencode": (
        homes.opencode_environment,
        ["opencode", "run"],
        lambda path: ("read", {"filePath": path}),
        lambda path, old: ("edit", {"filePath": path, "oldString": old, "newString": "new"}),
        lambda command: ("bash", {"command": command, "timeout": 1000}),
        ['"no rule for it"', 'failed: "shell tool terminated command'],
    ),
    "qwen-code": (
        homes.qwen_environment,
        ["qwen", "--yolo", "-p"],
        lambda path: ("read_file", {"file_path": path}),
        lambda path, old: ("edit", {"file_path": path, "old_string": old, "new_string": "new"}),
        lambda command: ("run_shell_command", {"command": command, "is_background": False, "timeout": 1000}),
        ['failed, exit code 3: "no rule for it"', 'failed: "Command timed out'],
    ),
    "codex": (
        homes.codex_environment,
        ["codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"],
        lambda path: ("exec_command", {"cmd": f"cat {path}"}),
        lambda path, old: ("exec_command", {"cmd": patch(path, old)}),
        lambda command: ("exec_command", {"cmd": command, "yield_time_ms": 2000}),
        ['failed, exit code 3: "no rule for it"', "went on in the background, session ID "],
    ),
    "cline": (
        homes.cline_environment,
        ["cline"],
        lambda path: ("read_files", {"files": [{"path": path}]}),
        lambda path, old: ("editor", {"path": path, "old_text": old, "new_text": "new"}),
        lambda command: ("run_commands", {"commands": [command]}),
        ["failed: ", "failed: "],
    ),
}


@pytest.mark.parametrize("name", slow_except(["pi", "codex"], AGENTS))
def test_a_profile_reads_what_its_agent_sends(keep, tmp_path, project, name):
    set_up, command, read, edit, run, endings = AGENTS[name]
    path = str(project / "a.txt")
    (project / "a.txt").write_text("old\n")
    calls = [read(path), edit(path, "absent"), edit(path, "old"), run(FAILING), run(SLOW)]
    server = keep(Scripted(StandIn(WINDOW)))
    server.script.extend(Say(calls=[(f"call_{n}", *call)]) for n, call in enumerate(calls))
    if name == "cline":
        server.script.append(
            Say("Done.", [("call_9", "submit_and_exit", {"summary": "All is done here now.", "verified": True})])
        )

    workload.run(
        [LCS, "run", "--", *command, "Change the file."], set_up(tmp_path / "home", server.url, WINDOW), project
    )

    last = server.of_kind("turn")[-1]
    transcript = Transcript.of((dialects.CHAT if last.api is CHAT else dialects.RESPONSES).read(last.body))
    reading, not_made, made, *commands = list(steps_of(History(transcript), 0, len(transcript)))[:5]
    assert transcript.profile.name == name
    assert (project / "a.txt").read_text() == "new\n"
    assert [step.files for step in (reading, not_made, made)] == [[(path, "read", "")], [], [(path, "changed", "")]]
    assert not_made.verdict != "done"
    assert not_made.telling_line
    for step, ending in zip(commands, endings, strict=True):
        assert step.ending().startswith(ending)
