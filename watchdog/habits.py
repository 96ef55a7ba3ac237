"""All that we know of single agents' habits. To teach lcs another agent's, add a row.

A row gives what a text means, who writes it, and a regular expression for it. Letter case never matters.
"""

import functools
import re
from typing import Literal

Meaning = Literal[
    "wrapper tag",  # holds the agent's own text, in a user turn or at the end of a result
    "rules turn",  # a whole user turn that the agent wrote
    "user's words",  # the person's text inside a wrapper or an output; the group is that text
    "action",  # how a reply ends when it asks an agent without tools to act
    "output turn",  # how such an agent's answer to an action begins
    "added files",  # how a turn begins in which the agent sends whole files, anew with every request
    "question tool",
    "plan tool",
    "skill tool",
    "shell tool",
    "failure",  # how the result of a call that did not work begins
    "closing note",  # a line that the agent adds to a command's output
    "unchanged",  # a result that only points to an earlier one
    "title request",  # in the system prompt
    "summary request",  # in the system prompt, when the user asked the agent to compact
    "suggestion request",  # at the start of the last message
]

HABITS: list[tuple[Meaning, str, str]] = [
    ("wrapper tag", "opencode, qwen-code, Claude Code", r"system[-_]reminder"),
    ("wrapper tag", "codex", r"environment_context|user_instructions|turn_aborted|skill"),
    ("wrapper tag", "cline", r"environment_details|explicit_instructions"),
    ("wrapper tag", "little-coder and others", r"\w+[-_](?:instructions|rules|context|reminder)"),
    ("rules turn", "codex, little-coder", r"#+ [^\n]{0,40}(?:AGENTS|CLAUDE|QWEN)\.md"),
    ("rules turn", "little-coder", r"## (?:Tool Usage Guidance|Algorithm Reference|Project instructions)"),
    ("rules turn", "cline", r"\[SYSTEM\] "),
    ("rules turn", "Claude Code", r"Base directory for this skill:"),
    ("user's words", "opencode, Claude Code", r"The user sent [\w ]*message[\w ]*:\s*(.*?)\s*(?:Please address|$)"),
    ("user's words", "mini-swe-agent", r"\A(?:The user added a new task|Interrupted by user): (.*)"),
    ("user's words", "mini-swe-agent", r"\ACommands? not executed\. The user [\w ]*: (.*)"),
    ("user's words", "cline", r"\A[^<]{0,300}<(?:feedback|answer|user_message|task)>\s*(.*?)\s*</\w+>"),
    ("action", "mini-swe-agent and others", r"```\w*(?:sh|shell|command|console|python|tool\w*)\s*\n.*```\s*\Z"),
    ("action", "cline", r"</\w+>\s*\Z"),
    ("output turn", "mini-swe-agent", r"<(?:returncode|exception|output)>|Format error:"),
    ("output turn", "cline", r"\[\w+[^\n]*\] Result:|\[ERROR\]"),
    ("output turn", "others", r"<\w*(?:result|response|observation)\w*>|(?:Observation|Output|Result|Exit code):"),
    ("output turn", "SWE-agent", r"Old \w* ?output:"),
    ("added files", "aider", r"I have \*added these files|Here are some READ ONLY files"),
    ("question tool", "opencode, qwen-code, Claude Code, cline", r"\w*question\w*|ask_?(?:user|human)\w*"),
    ("question tool", "codex", r"request_user_input"),
    ("plan tool", "opencode, qwen-code, Claude Code, codex", r"todos?|\w*(?:todo\w*write|write_?todo)\w*"),
    ("plan tool", "codex, Claude Code and others", r"(?:update|set|write|manage|exit)_?(?:plan|todo)\w*"),
    ("skill tool", "opencode, qwen-code, Claude Code, cline", r"(?:(?:use|load|activate|get|read)_?)?skills?"),
    ("shell tool", "all", r"sh|\w*(?:bash|shell|terminal)\w*|(?:exec|execute|run)(?:_\w*commands?|_cmd)?"),
    ("failure", "all", r"\W*(?:error|failed|failure|cannot|could not|couldn't|unable to|refused|denied)\b"),
    ("failure", "pi, opencode", r"ENOENT|EACCES|EISDIR|File not found|No such file|Validation failed"),
    ("failure", "Claude Code, codex", r"<tool_use_error>|\w+ (?:verification )?failed\b|patch rejected"),
    ("failure", "all", r"(?:The )?user (?:rejected|denied|declined|doesn't want)|Permission denied"),
    ("closing note", "all", r"exit(?:ed)?(?: with)? (?:code|status)|return ?code|full output|offset ?=|saved to"),
    ("unchanged", "qwen-code, Claude Code", r"unchanged since|already (?:been )?(?:loaded|read)"),
    (
        "unchanged",
        "others",
        r"(?:not|n't) (?:been )?(?:changed|modified) since|no changes? since|file (?:is )?unchanged",
    ),
    ("title request", "opencode, Claude Code", r"title generator|(?:generate|write|create|suggest)\b.{0,40}\btitle\b"),
    ("summary request", "opencode", r"\A[^\n]{0,80}(?:summarization (?:assistant|agent)|summarizing conversations)"),
    ("suggestion request", "qwen-code, Claude Code", r"\[SUGGESTION MODE"),
]

SESSION_HEADERS = ("x-session-id", "session-id", "x-claude-code-session-id")
SUB_AGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")


@functools.cache
def habit(meaning: Meaning) -> re.Pattern[str]:
    """Matches what any agent writes with that meaning."""
    patterns = [pattern for its_meaning, _, pattern in HABITS if its_meaning == meaning]
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)
