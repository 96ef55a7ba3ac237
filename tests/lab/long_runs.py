"""For each real agent, a scripted run that outlives its window."""

from functools import partial

from . import homes, workload
from .agent import prose
from .apis import Say


def thoughts_of(window):
    """Replies so long that dropping outputs is soon not enough."""
    return prose(window // 33, "thought")


def calls(tool, arguments):
    return lambda n, path, window: Say(calls=[(f"call_{n:04}", tool, arguments(path))], thought=thoughts_of(window))


def actions(n, path, window):
    return Say(f"THOUGHT {n}: {thoughts_of(window)}\n\n```mswea_bash_command\nhead -170 {path}\n```")


PI_READS = calls("read", lambda path: {"path": path, "limit": 60})
OPENCODE_READS = calls("read", lambda path: {"filePath": path, "limit": 60})
CODEX_READS = calls("exec_command", lambda path: {"cmd": f"head -170 {path}"})
CODEX = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"]
# These go on asking until they get such a reply.
ENDINGS = {
    "mini": Say("All done.\n\n```mswea_bash_command\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```"),
    "cline": Say("All done.", [("call_last", "submit_and_exit", {"summary": "Read every module.", "verified": True})]),
}
TEXT_MODE = ["-c", "mini_textbased.yaml", "--model-class", "litellm_textbased"]

# How it is set up and started, what it is told to do, the window, and how many files it reads.
AGENTS = {
    "pi": (homes.pi_environment, ["pi", "-p"], PI_READS, 8192, 12),
    "pi on Responses": (partial(homes.pi_environment, api="openai-responses"), ["pi", "-p"], PI_READS, 8192, 12),
    "opencode": (homes.opencode_environment, ["opencode", "run"], OPENCODE_READS, 16384, 10),
    "opencode on Responses": (
        partial(homes.opencode_environment, package="@ai-sdk/openai"),
        ["opencode", "run"],
        OPENCODE_READS,
        16384,
        12,
    ),
    "qwen": (
        homes.qwen_environment,
        ["qwen", "-p"],
        calls("read_file", lambda path: {"file_path": path, "limit": 60}),
        28672,
        12,
    ),
    "codex": (homes.codex_environment, CODEX, CODEX_READS, 16384, 6),
    "codex for three windows": (homes.codex_environment, CODEX, CODEX_READS, 16384, 24),
    "mini": (homes.mini_environment, ["mini", *TEXT_MODE, "-y", "--exit-immediately", "-t"], actions, 8192, 14),
    "cline": (
        homes.cline_environment,
        ["cline"],
        calls("read_files", lambda path: {"files": [{"path": path, "start_line": 1, "end_line": 100}]}),
        12288,
        24,
    ),
}


def script_the_run(server, project, program, reply, window, files):
    """Write the files into the project, and have the model read each of them and then finish."""
    paths = [str(project / file) for file in workload.modules(project, files)]
    server.script.extend(reply(n, path, window) for n, path in enumerate(paths))
    if program in ENDINGS:
        server.script.append(ENDINGS[program])
    if program == "mini":
        server.scripted_kind = "plain"
