"""A step's line and its files say only what the agent's framing shows."""

import json

import pytest

from lab.neutral import exchange, history_of
from littlecoder_status.watchdog.handover.unfinished import plan_of, still_running
from littlecoder_status.watchdog.history.steps import steps_of
from littlecoder_status.watchdog.transcript.calls import label
from littlecoder_status.watchdog.transcript.shell import understood

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** End Patch"
EDITS = {
    "pi": ("edit", {"path": "a.py"}),
    "opencode": ("edit", {"filePath": "a.py"}),
    "qwen-code": ("edit", {"file_path": "a.py"}),
    "codex": ("apply_patch", {"input": PATCH}),
    "cline": ("editor", {"path": "a.py"}),
    "Claude Code": ("Edit", {"file_path": "a.py"}),
}
SHELLS = {
    "pi": ("bash", "command"),
    "opencode": ("bash", "command"),
    "qwen-code": ("run_shell_command", "command"),
    "codex": ("exec_command", "cmd"),
    "cline": ("run_commands", "commands"),
    "mini-swe-agent": ("bash", "command"),
    "Claude Code": ("Bash", "command"),
    "cautious": ("shell", "command"),
}


def steps(profile, *calls):
    history = history_of([message for call in calls for message in exchange(*call)], profile)
    return list(steps_of(history, 0, len(history.messages)))


def run(profile, command, result):
    name, key = SHELLS[profile]
    return steps(profile, (name, {key: command}, result))[0]


def codex(ending, output=""):
    return f"Chunk ID: 1a\nWall time: 1.0 seconds\nProcess {ending}\nOriginal token count: 3\nOutput:\n{output}"


def qwen(code, output):
    frame = f"Error: (none)\nExit Code: {code}\nSignal: (none)\nProcess Group PGID: 7"
    return f"Command: make\nDirectory: (root)\nOutput: {output}\n{frame}"


@pytest.mark.parametrize(
    ("profile", "reason"),
    [
        ("pi", "Could not find the exact text in a.py."),
        ("pi", "Found 2 occurrences of the text in a.py."),
        ("pi", "No changes made to a.py."),
        ("pi", "edits[0] and edits[1] overlap in a.py."),
        ("pi", 'Tool call "edit" was not executed'),
        ("pi", "Tool execution was blocked"),
        ("opencode", "Could not find oldString in the file."),
        ("opencode", "Found multiple matches for oldString."),
        ("opencode", "No changes to apply: the strings are identical."),
        ("opencode", "Tool execution aborted"),
        ("qwen-code", "Failed to edit, 0 occurrences found"),
        ("qwen-code", "File a.py has not been read in this session."),
        ("qwen-code", "File a.py has been modified since you last read it."),
        ("qwen-code", "[Operation Cancelled] Reason: the user said no"),
        ("codex", "apply_patch verification failed: no such lines"),
        ("codex", "unsupported call: apply_patch"),
        ("Claude Code", "<tool_use_error>String to replace not found.</tool_use_error>"),
    ],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_an_edit_that_was_not_made_is_quoted_and_changes_no_file(profile, reason, is_known):
    [step] = steps(profile if is_known else "cautious", (*EDITS[profile], reason))
    assert f'"{reason}"' in step.line()
    assert (step.verdict != "done", step.files) == (True, [])


@pytest.mark.parametrize("profile", EDITS)
def test_an_edit_needs_its_own_tools_word_of_success(profile):
    assert steps(profile, (*EDITS[profile], "The folder is read-only on Sundays."))[0].files == []


@pytest.mark.parametrize(
    ("profile", "result"),
    [
        ("opencode", "The user rejected permission to use this specific tool call."),
        ("codex", "patch rejected by user"),
        ("cline", '{"error": "Use b.py -- NOT a tool or system failure. Clarify with user before proceeding."}'),
        ("Claude Code", "The user doesn't want to proceed with this tool use. The tool use was rejected."),
    ],
)
def test_a_refused_edit(profile, result):
    [step] = steps(profile, (*EDITS[profile], result))
    assert (step.ending(), step.files) == ("refused by the user", [])


def test_an_edit_that_was_made_shows_where_its_texts_differ():
    texts = {"oldText": "// stats is a counter\nlimit = 3", "newText": "// stats is a counter\nlimit = 5"}
    [step] = steps("pi", ("edit", {"path": "./a.py", "edits": [texts]}, "Successfully replaced 1 block(s) in a.py."))
    assert step.line() == "- edit a.py (limit = 3 => limit = 5): done"
    assert step.files == [("a.py", "changed", "")]


@pytest.mark.parametrize(
    ("profile", "result", "ending"),
    [
        ("pi", "2 failed\n\nCommand exited with code 1", 'failed, exit code 1: "2 failed"'),
        ("pi", "a\n\nCommand timed out after 5 seconds", 'failed: "Command timed out after 5 seconds"'),
        ("pi", "Command aborted", 'failed: "Command aborted"'),
        ("pi", "job 3 exited with code 2\nall built", '"all built"'),
        ("opencode", "Exit code: 0\nbuilt", '"built"'),
        ("opencode", "a\n<shell_metadata>\nterminated command\n</shell_metadata>", 'failed: "terminated command"'),
        ("qwen-code", qwen(1, "no") + f"\n<system-reminder>{'x' * 900}</system-reminder>", 'failed, exit code 1: "no"'),
        ("qwen-code", qwen(0, "Exit Code: 2"), 'exit code 0: "Exit Code: 2"'),
        ("qwen-code", "Background shell started.\nid: bg_e5\npid: 7", "went on in the background, session ID bg_e5"),
        ("codex", codex("exited with code 0", "Process exited with code 2\nbuilt"), 'exit code 0: "built"'),
        ("codex", codex("exited with code 0", "--- FAIL: TestPush\nFAIL\nok b"), '"--- FAIL: TestPush"'),
        ("codex", codex("running with session ID 48213", "compiling"), "went on in the background, session ID 48213"),
        ("cline", json.dumps([{"query": "make", "error": "no rule", "success": False}]), 'failed: "no rule"'),
        ("cline", json.dumps([{"result": '"success":false', "success": True}]), '""success":false"'),
        ("mini-swe-agent", json.dumps({"returncode": 2, "output": "no"}, indent=2), 'failed, exit code 2: "no"'),
        ("Claude Code", "Exit code 2\nno rule", 'failed, exit code 2: "no rule"'),
        ("Claude Code", "Command running in background with ID: b12", "went on in the background, session ID b12"),
        ("cautious", "Exit code: 0", '"Exit code: 0"'),
        ("cautious", "", "no output"),
    ],
)
def test_how_a_command_ended(profile, result, ending):
    assert run(profile, "make", result).line() == f"- make: {ending}"


@pytest.mark.parametrize("output", ["FAIL", "ok"])
def test_an_exit_code_after_a_pipe_gives_no_verdict(output):
    step = run("codex", "go test 2>&1 | tail -15", codex("exited with code 0", output))
    assert (step.verdict, step.ending()) == ("unknown", f'"{output}"')


def test_a_command_that_only_reads_is_a_read():
    assert run("codex", "sed -n '1,260p' a.go", codex("exited with code 0", "}")).line() == "- read a.go, lines 1-260"
    assert run("opencode", "cat a.go", "cat: a.go: No such file or directory").files == []


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sed -i -e 's/a/b/' -e 's/c/d/' f", "f changed"),
        ("sed -i '' 's/a/b/' f", "f changed"),
        ("sed -Ei.bak 's/a|b/c/' f", "f changed"),
        ("tail -n +5 f", "f partly read"),
        ("head -c 200 ./f 2>/dev/null", "f partly read"),
        ("nl -ba f | sed -n 5,9p", "f partly read"),
        ("cd src && cat a/../f", "src/f read"),
        ("cat > 'my file' <<'EOF'\nrm x > y\nEOF", "my file changed"),
        ("echo x >> f; make", "f perhaps changed"),
        ("make 2>&1 | tee -a log", "log changed"),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF", "a.py changed"),
        ("grep '>' f; python -c 'print(1 > 2)'; rm -rf build $TMP *.o", ""),
        ("# a > b\nls", ""),
        ("echo 'never closed > f", ""),
    ],
)
def test_the_files_of_a_command(command, files):
    assert ", ".join(f"{path} {use}" for path, use, _ in understood(command).files) == files


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m 'git status'",
        "git status && git push",
        "git branch -D old",
        "pip install rich",
        "psql <<SQL\nUPDATE users SET a = 1;\nSQL",
        "curl -sX POST localhost/jobs",
        "gh api repos/a/b/issues -f title=x",
        "find . -name '*.o' -delete",
        "ls | xargs rm",
        "python -c 'print(1)'",
        "./migrate.sh",
        "make deploy",
        "ruff check --fix",
        "echo x >> notes",
        "echo 'never closed",
    ],
)
def test_a_command_that_may_have_an_effect_is_an_action(command):
    assert run("pi", command, "ok").is_an_action


@pytest.mark.parametrize(
    "command",
    [
        "cd src && ls -la | head -5 2>/dev/null",
        "rg 'git push' .",
        "git -C web --no-pager log -3; git branch -a",
        "gh pr view 12",
        "(source .venv/bin/activate && ruff check)",
        "CI=1 timeout 60 .venv/bin/python -m pytest -q > log 2>&1",
        "npm run test:unit && make -j4 && go vet ./...",
        "lcs recall whimbrel",
        f"apply_patch <<'EOF'\n{PATCH}\nEOF",
    ],
)
def test_looking_and_checking_are_no_actions(command):
    assert not run("pi", command, "ok").is_an_action


@pytest.mark.parametrize(
    ("name", "arguments", "is_an_action"),
    [
        ("mcp__tracker__close_issue", {}, True),
        ("mcp__search__get_or_create_index", {}, True),
        ("create_issue", {"title": "Slow"}, True),
        ("mcp__tracker__list_issues", {}, False),
        ("WebFetch", {}, False),
        ("write", {"path": "a.py"}, False),
        ("todowrite", {}, False),
    ],
)
def test_which_tools_act(name, arguments, is_an_action):
    assert steps("cautious", (name, arguments, "ok"))[0].is_an_action == is_an_action


def test_a_refused_command_is_no_action():
    assert not run("opencode", "git push", "The user rejected permission to use this specific tool call.").is_an_action


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("read", {"path": "a.py", "offset": 1271, "limit": 292}, "read a.py, lines 1271-1562"),
        ("read", {"path": "a.py", "limit": "20"}, "read a.py, lines 1-20"),
        ("read", {"path": "a.py", "offset": 40}, "read a.py, from line 40"),
        ("read", {"path": "a.py", "offset": -40, "limit": 5}, "read a.py"),
        ("read", {"path": "a.py", "view_range": [7, -1]}, "read a.py, from line 7"),
        ("read", {"files": [{"path": "a", "start_line": 3, "end_line": 9}, {"path": "b"}]}, "read a, lines 3-9; b"),
        ("read", {"path": "deep/" * 20 + "a.py", "limit": 9}, "read …deep/deep/deep/deep/a.py, lines 1-9"),
        ("bash", {"command": "cd web && make"}, "cd web && make"),
        (
            "bash",
            {"command": "cd /srv/shop && psql <<SQL\n  UPDATE users SET plan = 'free' WHERE id > 7;\nSQL"},
            "psql <<SQL UPDATE users SET plan = 'free…",
        ),
    ],
)
def test_a_label_shows_what_matters_within_its_length(name, arguments, expected):
    [step] = steps("cautious", (name, arguments, "ok"))
    assert label(step.call, step.profile, 41) == expected


def test_a_command_is_running_until_a_later_result_ends_it():
    calls = [("exec_command", {"cmd": "make release"}, codex("running with session ID 48213"))]
    for ending in ("running with session ID 48213", "exited with code 2"):
        assert still_running(steps("codex", *calls), history_of([])) == ["- make release: session ID 48213"]
        calls.append(("write_stdin", {"session_id": 48213}, codex(ending)))
    assert still_running(steps("codex", *calls), history_of([])) == []


@pytest.mark.parametrize("profile", ["Claude Code", "cautious"])
def test_a_plan_that_is_kept_a_task_at_a_time(profile):
    made = [("TaskCreate", {"subject": f"Part {n}"}, f"Task #{n} created successfully") for n in (4, 5, 6)]
    changes = [("TaskUpdate", {"taskId": n, "status": now}, "") for n, now in (("4", "completed"), ("5", "active"))]
    assert plan_of(steps(profile, *made, *changes)) == [
        "- [completed] 4: Part 4",
        "- [active] 5: Part 5",
        "- [pending] 6: Part 6",
    ]
