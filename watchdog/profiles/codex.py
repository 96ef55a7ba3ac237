"""The profile of codex. A long command goes on in a session, and its exit code comes with a later result."""

from dataclasses import replace

from .common import PATCH_APPLIED, PROJECT_RULES, WITHOUT_PRUNING
from .profile import Profile, Tool

# The header ends at the first `Output:`, so that nothing which a command prints is taken for a part of it.
_IN_THE_HEADER = r"\A(?:Command: .*?\n)??(?:Chunk ID: \w+\n)?(?:Wall time: [^\n]*\n)?"
_EXIT_CODE = r"(?:Process exited with code|(?:Output:\n)?Exit code:)"
_AGENT_NOTICE = "<subagent_notification>"

_SHELL = Tool(
    "exec_command",
    "shell",
    ("cmd",),
    failed=r"\A(?:exec_command|write_stdin) failed",
    exit_code=rf"{_IN_THE_HEADER}{_EXIT_CODE} (-?\d+)\n",
    running=rf"{_IN_THE_HEADER}Process running with session ID (\d+)\n",
    framing=r"\A(?:Command|Chunk ID|Wall time|Exit code): .*?\nOutput:\n?(?:Exit code: .*?\nOutput:\n)?",
)

CODEX = Profile(
    "codex",
    tools=(
        _SHELL,
        replace(_SHELL, name="write_stdin", role="wait", keys=("session_id",)),
        replace(_SHELL, name="shell|shell_command|local_shell", keys=()),
        Tool(
            "apply_patch",
            "edit",
            done=rf'\A(?:\{{"output": ?"|(?:(?:Wall time|Exit code|Output):[^\n]*\n)*){PATCH_APPLIED}',
        ),
        Tool("spawn_agent", "other", running=r'\A\{[^{}]*?"(?:agent_id|task_name)": ?"([^"]+)"'),
        Tool(
            "wait_agent", "wait", ended=r'[{,] ?"([^"\\]+)": ?(?:\{ ?"(?:completed|errored)"|"(?:shutdown|not_found)")'
        ),
        Tool("close_agent", "wait", done=r'\A\{\s*"(?:previous_)?status"'),
        Tool("request_user_input", "question", ("questions",), failed=r"\Arequest_user_input is unavailable"),
        Tool("update_plan", "plan", ("plan",)),
    ),
    wrappers={"environment_context|user_instructions|skill": "rules", "turn_aborted|user_shell_command": "output"},
    turns={PROJECT_RULES: "rules"},
    notices={"Another language model started to solve this problem": "handover", _AGENT_NOTICE: "output"},
    ended=rf'{_AGENT_NOTICE}\s*\{{\s*"agent_(?:id|path)": ?"([^"]+)"',
    skill_turn="<skill>",
    wraps_in_json=True,
    failed=r"\A(?:apply_patch verification failed|unsupported call|failed to parse function arguments|aborted\b)",
    refused=r"(?:patch|exec command) rejected by user",
    session_header="session-id",
    sub_agent_header="x-openai-subagent",
    parent_header="x-codex-parent-thread-id",
    own_compaction="model_context_window = 100000000 and model_auto_compact_token_limit = 100000000 "
    "at the top of ~/.codex/config.toml",
    commands=("codex",),
    remedies=WITHOUT_PRUNING,
)
