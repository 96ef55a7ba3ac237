"""The profile of any other agent. Tools are known by their names alone, and no result's text counts as evidence."""

from .cline import XML_ACTION, XML_RESULT, XML_SPOKEN
from .common import PROJECT_RULES, QUEUED_MESSAGE, SUGGESTION, TITLE
from .mini import FENCED_ACTION, INTERRUPTION
from .profile import Profile, Tool

CAUTIOUS = Profile(
    "cautious",
    tools=(
        Tool(r"(?i:questions?|ask_?(?:user|human|followup)\w*|ask_?questions?|request_user_input)", "question"),
        Tool(r"(?i:todos?|\w*(?:todo\w*write|write_?todo)\w*|(?:update|set|write|manage)_?(?:plan|todo)\w*)", "plan"),
        Tool(r"(?i:task_?(?:create|update)|(?:create|add|update)_?task)", "task"),
        Tool(r"(?i:exit_?plan\w*)", "proposal"),
        Tool("attempt_completion|final_answer|finish", "answer"),
        Tool(r"(?i:(?:(?:use|load|activate|get|read)_?)?skills?)", "skill"),
        Tool(r"(?i:sh|\w*(?:bash|shell|terminal)\w*|(?:exec|execute|run)(?:_\w*commands?|_cmd)?)", "shell"),
        Tool(r"(?i:.*(?:edit|write|create|replace|patch|insert|delete).*)", "edit"),
        Tool(r"(?i:.*(?:read|view|open).*)", "read"),
    ),
    wrappers={r"skill|turn_aborted|environment_details|\w+[-_](?:instructions|rules|context|reminder)": "rules"},
    turns={
        PROJECT_RULES: "rules",
        r"## (?:Tool Usage Guidance|Algorithm Reference|Project instructions)": "rules",
        r"\[SYSTEM\] |Base directory for this skill:": "rules",
    },
    spoken=f"{QUEUED_MESSAGE}|{INTERRUPTION}|{XML_SPOKEN}",
    unchanged=r"(?i:[\[(]?(?:the )?(?:file|skill|contents?)\b[^\n]{0,200}?\b"
    r"(?:unchanged|already (?:been )?(?:loaded|read)|(?:not|n't) (?:been )?(?:changed|modified) since)[^\n]*"
    r"|[\[(]?no changes? since[^\n]*)",
    action=f"{FENCED_ACTION}|{XML_ACTION}",
    output_turn=rf"(?i:{XML_RESULT}|<(?:returncode|exception|output|\w*(?:result|response|observation)\w*)>"
    r"|(?:Observation|Output|Result|Exit code|Format error|Old \w* ?output):)",
    added_files=r"I have \*added these files|Here are some READ ONLY files",
    title_request=TITLE,
    suggestion_request=SUGGESTION,
)
