"""The profile of mini-swe-agent. It has one tool or none. With none, the model writes a fenced command."""

from .common import WITHOUT_PRUNING
from .profile import Profile, Tool

FENCED_ACTION = r"```\w*(?:sh|shell|command|console|python|tool\w*)\s*\n.*```\s*\Z"
INTERRUPTION = r"(?:The user added a new task|Interrupted by user|Commands? not executed\. The user [\w ]*): (.*)"

MINI_SWE_AGENT = Profile(
    "mini-swe-agent",
    tools=(
        Tool(
            "bash",
            "shell",
            ("command",),
            exit_code=r'\A(?:\{\s*"returncode": |(?:<exception>.*?</exception>\s*)?<returncode>)(-?\d+)',
            framing=r"(?m:^returncode: -?\d+$|^output\w*: )|<returncode>-?\d+</returncode>|</?output>",
        ),
    ),
    system_prompt="mswea_bash_command",
    spoken=INTERRUPTION,
    action=FENCED_ACTION,
    output_turn=r"<(?:returncode|exception|output)>|Format error:",
    commands=("mini", "mini-swe-agent"),
    remedies=WITHOUT_PRUNING,
    wraps_in_json=True,
)
