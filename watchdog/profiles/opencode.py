"""The profile of opencode. It never gives a command's exit code."""

from .common import PATCH_APPLIED, QUEUED_MESSAGE, REMINDER, TITLE, WITHOUT_PRUNING
from .profile import Profile, Tool

_METADATA = r"<(?:shell|bash)_metadata>\n[^<]*"

OPENCODE = Profile(
    "opencode",
    tools=(
        Tool(
            "read",
            "read",
            ("filePath",),
            done=r"\A<(?:path|file)>",
            failed=r"\AFile not found",
            partial=r"\n\((?:Showing lines|Output capped)[^\n]*\)\s*</content>\s*\Z",
            framing=r"\A<path>[^\n]*\n<type>[^\n]*\n<content>",
        ),
        Tool("edit", "edit", ("filePath", "oldString"), done=r"\AEdit applied successfully"),
        Tool("write", "edit", ("filePath", "content"), done=r"\AWrote file successfully"),
        Tool("apply_patch", "edit", ("patchText",), done=rf"\A{PATCH_APPLIED}"),
        Tool(
            "bash",
            "shell",
            ("command", "workdir"),
            failed=rf"{_METADATA}(?:terminated command|aborted the command)[^<]*</\w+>\s*\Z",
            framing=rf"{_METADATA}</\w+>\s*\Z|\A\(no output\)",
        ),
        Tool("question", "question", ("questions",)),
        Tool("todowrite", "plan", ("todos",)),
        Tool("skill", "skill", ("name",), failed=r'\A(?:Error: )?Skill "[^"]*" not found'),
    ),
    wrappers={REMINDER: "rules"},
    reminders_after=r"</content>\s*\Z",
    spoken=QUEUED_MESSAGE,
    failed=r"\A(?:Tool execution aborted|The arguments provided to the tool are invalid|The user has specified a rule)",
    refused=r"The user (?:rejected permission to use this specific tool call|dismissed this question)"
    r"(?: with the following feedback: (.*))?",
    title_request=TITLE,
    summary_request=r"(?i:\A[^\n]{0,80}(?:summarization (?:assistant|agent)|summarizing conversations))",
    session_header="x-session-id",
    sub_agent_header="x-parent-session-id",
    parent_header="x-parent-session-id",
    own_compaction='"compaction": {"auto": false, "prune": false} in opencode.json',
    side_requests='"agent": {"title": {"disable": true}} in opencode.json',
    returns_reasoning='"npm": "@ai-sdk/openai-compatible" for the provider in opencode.json',
    commands=("opencode",),
    remedies=WITHOUT_PRUNING,
)
