"""The profile of cline. Its results are JSON. In its XML mode it has no tools, and results come as user turns."""

from .common import WITHOUT_PRUNING
from .profile import Profile, Tool

# Inside a JSON string the quotes would be escaped, so no file or command can print these.
_FAILED = r'(?<!\\)"success": ?false'
_DONE = r'(?<!\\)"success": ?true'
_FRAMING = r"(?m:^(?:query|success|duration): [^\n]*|^(?:result|error): ?)"

XML_ACTION = r"</\w+>\s*\Z"
XML_RESULT = r"\[\w+[^\n]*\] Result:|\[ERROR\]"
XML_SPOKEN = (
    r"(?:\[(?:ask_followup_question|attempt_completion|\w+_mode_respond)[^\n]*\] Result:\s*"
    r"|(?:\[\w+[^\n]*\] Result:\s*)?The user (?:denied|has provided|provided)[^<]{0,300})?"
    r"<(?:feedback|answer|user_message|task)>\s*(.*?)\s*</\w+>"
)

CLINE = Profile(
    "cline",
    tools=(
        Tool("read_files", "read", ("files",), done=_DONE, failed=_FAILED, framing=_FRAMING),
        Tool("editor", "edit", ("path", "new_text"), done=_DONE, failed=_FAILED, framing=_FRAMING),
        Tool("apply_patch", "edit", done=_DONE, failed=_FAILED, framing=_FRAMING),
        Tool("run_commands", "shell", ("commands",), done=_DONE, failed=_FAILED, framing=_FRAMING),
        Tool("ask_question", "question", ("question",)),
        Tool("submit_and_exit|attempt_completion", "answer"),
        Tool("skills", "skill"),
        Tool("read_file", "read"),
        Tool("write_to_file|replace_in_file", "edit", done=r"\] Result:\s*The content was successfully saved"),
        Tool("execute_command", "shell"),
    ),
    system_prompt=r"\AYou are Cline\b",
    wrappers={"environment_details|explicit_instructions": "rules", "user_input": "words"},
    turns={r"\[SYSTEM\] ": "rules"},
    reminders_after=r"\A\[\w+[^\n]*\] Result:.*\n\Z",
    spoken=XML_SPOKEN,
    failed=r'\A\{"error":',
    refused=r'\{"error": ?"(?:This tool call was rejected by the user and not executed\.|(.*)) -- NOT a tool or system',
    action=XML_ACTION,
    output_turn=XML_RESULT,
    own_compaction="--compaction off on its command line",
    commands=("cline",),
    remedies=WITHOUT_PRUNING,
    wraps_in_json=True,
)
