"""The profile of pi, and of little-coder, which is built on it."""

from .common import PROJECT_RULES, WITHOUT_PRUNING
from .profile import Profile, Tool

_ENDING = r"(?:\A|\n)Command (?:exited with code -?\d+|timed out after [\d.]+ seconds|aborted)\s*\Z"
_MORE_LINES = r"\n\[(?:Showing (?:lines|last) |\d+ more lines in file)[^\n]*\]"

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
        Tool("write", "edit", ("path", "content"), done=r"\ASuccessfully wrote "),
        Tool(
            "bash",
            "shell",
            ("command", "timeout"),
            failed=_ENDING,
            exit_code=r"(?:\A|\n)Command exited with code (-?\d+)\s*\Z",
            framing=rf"{_ENDING}|{_MORE_LINES}|\A\(no output\)",
        ),
        Tool("(?i:shell_?session)", "shell"),
    ),
    wrappers={"skill": "rules"},
    turns={
        r"Ran `.*?`\n(?:```\n|\(no output\))": "output",
        r"## (?:Tool Usage Guidance|Algorithm Reference|Project instructions)": "rules",
        r"\[Preserved evidence from earlier": "rules",
        PROJECT_RULES: "rules",
    },
    failed=r'\A(?:Tool \S+ not found\Z|Tool call "\w+" was not executed'
    r"|Tool execution was blocked|Validation failed for)",
    commands=("pi", "little-coder"),
    remedies=WITHOUT_PRUNING,
)
