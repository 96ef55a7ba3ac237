"""The profile of pi, and of little-coder, which is built on it."""

from .common import PROJECT_RULES, WITHOUT_PRUNING
from .profile import Profile, Tool

_ENDING = r"(?:\A|\n)Command (?:exited with code -?\d+|timed out after [\d.]+ seconds|aborted)\s*\Z"
_MORE_LINES = r"\n\[(?:Showing (?:lines|last) |\d+ more lines in file)[^\n]*\]"
_SUMMARY = (
    r"(?:The following is a summary of a branch|The conversation history before this point was compacted)"
    r"[^\n]*\s*<summary>.*</summary>\s*\Z"
)

# The rest are little-coder's.
_SESSION_FOOTER = r"(?:\A|\n)\[exit=(-?\d+) cwd=[^\n]* timed_out=\w+[^\n]*\]\s*\Z"
_JOB_NOTICE = r'background job "[^\n]*" \((job\d+)\) — '
_LOG_HEADER = r'\Ajob\d+ "[^\n]*" '
_NUDGES = (
    r"\[thinking budget exceeded\]",
    r"Your previous response was empty\. Please respond",
    r"Your previous response embedded tool calls inside text",
    r"Your tool call had an empty name\. Please",
    r"You just made the exact same tool call as your previous turn",
    r"Tool '[^\n]*' does not exist\. Available tools are",
    r"The arguments for tool '[^\n]*' were malformed",
    r"Issue detected: \S+\. Please try again\.\s*\Z",
    r"You have \d+ turns left\. Produce your final reply",
)

PI = Profile(
    "pi",
    tools=(
        Tool(
            "read",
            "read",
            ("path", "offset"),
            failed=r"\A(?:E[A-Z]{3,10}: |Offset \d+ is beyond)[^\n]*\Z",
            partial=_MORE_LINES + r"\s*\Z",
        ),
        Tool("edit", "edit", ("path",), done=r"\ASuccessfully replaced "),
        Tool("write", "edit", ("path", "content"), done=r"\A(?:Successfully wrote |Created [^\n]* \(\d+ lines\))"),
        Tool(
            "bash|powershell",
            "shell",
            ("command", "timeout"),
            failed=_ENDING,
            exit_code=r"(?:\A|\n)Command exited with code (-?\d+)\s*\Z",
            framing=rf"{_ENDING}|{_MORE_LINES}|\A\(no output\)",
        ),
        Tool(
            "(?i:shell_?session)",
            "shell",
            failed=r"(?:\A|\n)\[exit=[^\n]* timed_out=true[^\n]*\]\s*\Z",
            exit_code=_SESSION_FOOTER,
            framing=_SESSION_FOOTER,
        ),
        Tool("ShellStart", "shell", failed=r"\AError: ", running=r'\AStarted "[^\n]*" as (job\d+)'),
        Tool(
            "ShellLog",
            "wait",
            done=rf"{_LOG_HEADER}done · ",
            exit_code=rf"{_LOG_HEADER}failed\((-?\d+)\) · ",
            running=r'\A(job\d+) "[^\n]*" running · ',
            framing=rf"{_LOG_HEADER}[^\n]*\n```|\n```\s*\Z",
        ),
        Tool("ShellStop", "wait", done=r"\A(?:Stopping |Job \w+ had already exited)"),
    ),
    wrappers={"skill": "rules"},
    turns={
        r"Ran `.*?`\n(?:```\n|\(no output\))": "output",
        r"## (?:Tool Usage Guidance|Algorithm Reference|Project instructions)": "rules",
        r"\[Preserved evidence from earlier": "rules",
        PROJECT_RULES: "rules",
    },
    notices={
        "|".join(_NUDGES): "output",
        _JOB_NOTICE: "output",
        r"## (?:Research-first directive|Plan Mode)[^\n]*\n": "rules",
        _SUMMARY: "handover",
    },
    ended=rf"{_JOB_NOTICE}exited ",
    skill_turn="<skill[ >]",
    skill_file=r"([^/\\]+)[/\\]SKILL\.md\Z",
    failed=r'\A(?:Tool \S+ not found\Z|Tool call "\w+" was not executed'
    r"|Tool execution was blocked|Validation failed for)",
    own_compaction='"compaction": {"enabled": false} in ~/.pi/agent/settings.json',
    returns_reasoning='"compat": {"requiresThinkingAsText": false} for the model in ~/.pi/agent/models.json, '
    'or on the Messages API "compat": {"allowEmptySignature": true}',
    commands=("pi", "little-coder"),
    remedies=WITHOUT_PRUNING,
)
