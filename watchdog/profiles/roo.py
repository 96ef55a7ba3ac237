"""The profile of Roo Code. Each message after the user's first comes as the result of a call."""

from dataclasses import replace

from .common import IN_A_JSON_STRING
from .profile import Profile, Tool

_MESSAGE = r"<user_message>\s*(.*?)\s*</user_message>"
# The user may type something while approving a call, and that comes before the result.
_APPROVAL = rf'\A\{{"status":"approved","feedback":"({IN_A_JSON_STRING})"\}}'
_START = r'\A(?:\{"status":"approved"[^\n]*\n+)?'
_COMMAND_ENDED = rf"{_START}Command executed in [^\n]*?'\. "
_INTERRUPTION = rf"\ACommand is still running in terminal from '.*{_MESSAGE}\s*\Z"

_EDIT = Tool(
    "write_to_file|edit|edit_file|search_replace|search_and_replace",
    "edit",
    done=rf'{_START}\{{"path":"{IN_A_JSON_STRING}","operation":"(?:created|modified)"',
    said=_APPROVAL,
)

ROO_CODE = Profile(
    "Roo Code",
    tools=(
        Tool(
            "read_file",
            "read",
            failed=r"\A(?:File: [^\n]*\n)?Error: ",
            partial=r"\AFile: [^\n]*\nIMPORTANT: File content truncated",
            framing=r"\AFile: [^\n]*\n",
            said=_APPROVAL,
        ),
        _EDIT,
        replace(_EDIT, name="apply_diff", keys=("path", "diff")),
        Tool(
            "execute_command",
            "shell",
            ("command", "cwd"),
            failed=r"\AThe command was terminated after exceeding",
            exit_code=rf"{_COMMAND_ENDED}(?:Command execution was not successful[^\n]*\n)?Exit code: (-?\d+)",
            framing=rf"{_COMMAND_ENDED}.*?\nOutput:\n",
            said=f"{_APPROVAL}|{_INTERRUPTION}",
        ),
        Tool("ask_followup_question", "question", ("question", "follow_up"), said=rf"\A{_MESSAGE}"),
        Tool("attempt_completion", "answer", said=rf"\A{_MESSAGE}"),
        Tool("update_todo_list", "plan", ("todos",)),
        # Every mode offers these two, so Roo Code is known even where it may not edit.
        Tool("switch_mode", "other", ("mode_slug",)),
        Tool("new_task", "other", ("mode", "message")),
    ),
    # The details describe one moment, such as the time and the open tabs, so they are not kept as rules are.
    wrappers={"user_message": "words", "environment_details": "output"},
    notices={r"\[ERROR\] You did not use a tool": "output", r"## Conversation Summary\n": "handover"},
    reminders_after=r"\n\s*\Z",
    failed=r'\A(?:\{"status":"error"|Missing value for required parameter)',
    refused=rf'\{{"status":"denied"(?:,"feedback":"({IN_A_JSON_STRING})")?'
    r"|File: [^\n]*\nStatus: Denied by user",
)
