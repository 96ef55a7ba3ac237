"""The profile of Claude Code, as public recordings of its runs show it."""

from .common import PROJECT_RULES, QUEUED_MESSAGE, REMINDER, SUGGESTION, TITLE, WITHOUT_PRUNING
from .profile import Profile, Tool

_SKILL = "Base directory for this skill:"

CLAUDE_CODE = Profile(
    "Claude Code",
    tools=(
        Tool(
            "Read",
            "read",
            ("file_path",),
            done=r"\A\s*\d+[\t→]",
            failed=r"\A(?:E[A-Z]{3,10}: |File content \([^)]*\) exceeds|File does not exist)",
        ),
        Tool(
            "Edit|MultiEdit|Write",
            "edit",
            ("file_path",),
            done=r"\A(?:The file [^\n]* has been updated|File created successfully|Applied \d+ edits? to)",
        ),
        Tool("NotebookEdit", "edit", done=r"\A(?:Updated|Inserted|Deleted) cell"),
        Tool(
            "Bash",
            "shell",
            ("command",),
            exit_code=r"\A(?:Error: )?Exit code ([1-9]\d*)(?:\n|\Z)",
            running=r"\ACommand [^\n]*background[^\n]*? ID: (\w+)",
            framing=r"\A(?:Error: )?Exit code \d+|\A\(Bash completed with no output\)|</?persisted-output>"
            r"|\nShell cwd was reset to [^\n]*\s*\Z",
        ),
        Tool(
            "BashOutput|TaskOutput|KillShell|TaskStop",
            "wait",
            exit_code=r"\A(?:<\w+>[^<]*</\w+>\s*)*<exit_code>(-?\d+)",
            done=r"\A\W*(?:message\W*)?Successfully (?:killed|stopped)",
            ended=r"\A[^>]*>[^<]*</\w+>\s*<task_id>([^<]+)</task_id>(?:\s*<\w+>[^<]*</\w+>)*?"
            r"\s*<status>(?:completed|failed|killed)<",
        ),
        Tool("Agent|Task", "other", running=r"\AAsync agent launched successfully.*?\nagentId: ([\w-]+)"),
        Tool("AskUserQuestion", "question"),
        Tool("TodoWrite", "plan"),
        Tool("TaskCreate|TaskUpdate", "task"),
        Tool("ExitPlanMode", "proposal"),
        Tool("Skill", "other"),  # its result only says that the skill's text follows, as a user turn
    ),
    wrappers={
        REMINDER: "rules",
        r"local-command-\w+|command-(?:name|message)|bash-(?:input|stdout|stderr)|task-notification|ide_\w+": "output",
        "command-args": "words",
    },
    turns={
        _SKILL: "rules",
        PROJECT_RULES: "rules",
        r"(?:\[Request interrupted by user[^\n]*\]|Caveat: The messages below were generated[^\n]*)\s*\Z": "output",
    },
    skill_turn=_SKILL,
    reminders_after=r"(?:\A|\n\n)\s*\Z",
    spoken=QUEUED_MESSAGE,
    failed=r"\A<tool_use_error>",
    refused=r"The user doesn't want to (?:proceed with this tool use|take this action)(?:.*?the user said:\s*(.*))?",
    unchanged=r"File unchanged since last read\.[^\n]*",
    title_request=TITLE,
    suggestion_request=SUGGESTION,
    compaction_request="Your task is to create a detailed summary of the conversation",
    session_header="x-claude-code-session-id",
    sub_agent_header="x-claude-code-agent-id",
    own_compaction="DISABLE_AUTO_COMPACT=1 in its environment",
    commands=("claude",),
    remedies=WITHOUT_PRUNING,
)
