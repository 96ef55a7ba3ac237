"""The profile of any other agent. It names no tools, so each has the role that its name commonly has."""

from .cline import XML_ACTION, XML_RESULT, XML_SPOKEN
from .common import PROJECT_RULES, QUEUED_MESSAGE, SUGGESTION, TITLE
from .mini import FENCED_ACTION, INTERRUPTION
from .profile import Profile

CAUTIOUS = Profile(
    "cautious",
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
    wraps_in_json=True,
)
