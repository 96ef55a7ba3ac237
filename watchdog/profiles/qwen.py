"""The profile of qwen-code."""

from .common import PROJECT_RULES, REMINDER, SUGGESTION, WITHOUT_PRUNING
from .profile import Profile, Tool

_AFTER_THE_CODE = r"\nSignal: [^\n]*\n(?:Background PIDs: [^\n]*\n)?Process Group PGID: [^\n]*\s*\Z"
_SOME_LINES = r"\A(?:Showing|Read) lines \d+-\d+ of "

QWEN_CODE = Profile(
    "qwen-code",
    tools=(
        Tool(
            "read_file",
            "read",
            ("file_path",),
            failed=r"\A(?:File not found|Could not read file|Path is a directory)[^\n]*\Z",
            partial=_SOME_LINES,
            framing=_SOME_LINES,
        ),
        Tool("edit", "edit", ("file_path", "old_string"), done=r"\A(?:The file: [^\n]* has been updated|Created new)"),
        Tool("write_file", "edit", ("file_path", "content"), done=r"\ASuccessfully (?:created and wrote|overwrote)"),
        Tool(
            "run_shell_command",
            "shell",
            ("command",),
            failed=r"\ACommand (?:timed out after|was cancelled)",
            exit_code=rf"\nExit Code: (-?\d+){_AFTER_THE_CODE}",
            running=r"\ABackground shell started\.\nid: (\S+)",
            framing=r"\ACommand: .*?\nDirectory: [^\n]*\nOutput: (?:\(empty\))?"
            rf"|(?:\nError: \(none\))?\nExit Code: \S+{_AFTER_THE_CODE}",
        ),
        Tool("agent|task", "other", running=r"\ABackground agent launched successfully\.\s+(?:task_id|agentId): (\S+)"),
        Tool("task_stop", "wait"),
        Tool("ask_user_question", "question", ("questions",)),
        Tool("todo_write", "plan", ("todos",)),
        Tool("exit_plan_mode", "proposal", ("plan",)),
        Tool("skill", "skill", ("skill",), failed=r'\ASkill "[^"]*" not found'),
    ),
    wrappers={REMINDER: "rules", "task-notification": "output"},
    turns={PROJECT_RULES: "rules"},
    notices={"<state_snapshot>": "handover"},
    reminders_after=r"\nProcess Group PGID: [^\n]*\s*\Z",
    failed=r"\A\[Operation Cancelled\]",
    unchanged=r'\[File [^\n]+ unchanged since last read in this session[^\n]*\]|Skill "[^"]+" is already loaded[^\n]*',
    suggestion_request=SUGGESTION,
    compaction_request="You are the component that summarizes a conversation",
    own_compaction='"generationConfig": {"contextWindowSize": 100000000} '
    "in its model's entry in ~/.qwen/settings.json",
    side_requests='"memory": {"enableManagedAutoMemory": false}, "ui": {"enableFollowupSuggestions": false} '
    "in ~/.qwen/settings.json",
    commands=("qwen",),
    remedies=WITHOUT_PRUNING,
)
