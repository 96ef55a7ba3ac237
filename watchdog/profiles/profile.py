"""Defines what a profile says of an agent. Every pattern is a regular expression in which `.` matches a line break."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from . import names
from .common import IN_A_JSON_STRING

Kind = Literal["words", "rules", "plan", "reply", "output", "handover"]
ToolRole = Literal[
    "read",
    "edit",
    "shell",
    "wait",  # polls or stops a command or a sub-agent in the background
    "question",  # its result is the user's answer
    "plan",  # writes the whole list of what is to do
    "task",  # adds one entry to that list, or changes one
    "proposal",  # puts a plan to the user
    "answer",  # gives the user the result of a task
    "skill",
    "tool search",  # gives the definitions of tools that the request leaves out
    "other",
]

NEVER = r"\A(?!)"
ANY_TOOL = ".*"


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL)


@dataclass(frozen=True)
class Tool:
    """One of an agent's tools: its role, and the patterns by which its results are read."""

    name: str
    """Matches the tool's whole name."""
    role: ToolRole
    keys: tuple[str, ...] = ()
    """The parameters by which the agent is recognised."""
    done: str = NEVER
    """Matches a result that reports success."""
    failed: str = NEVER
    """Matches a result that reports failure."""
    exit_code: str = NEVER
    """Matches a result with an exit code, and captures the code."""
    running: str = NEVER
    """Matches the result of a command or a sub-agent that goes on, and captures the id by which it is polled."""
    ended: str = NEVER
    """Matches each report in a result that a sub-agent has ended, and captures its id."""
    partial: str = NEVER
    """Matches a read that gave only a part of the file."""
    framing: str = NEVER
    """Matches the text that the agent adds around a command's output or a file's content."""
    said: str = NEVER
    """Matches the start of a result that passes on the user's words, and captures them."""


COMMON_TOOLS = (
    Tool(
        "clarify",  # hermes-agent repeats the question in the result
        "question",
        failed=r'\A\{\s*"error":',
        said=rf'\A\{{.*"user_response": ?"({IN_A_JSON_STRING})"\s*\}}',
    ),
    Tool(names.QUESTION, "question", failed=r"\AUser cancelled the selection"),
    Tool(names.PLAN, "plan"),
    Tool(names.TASK, "task"),
    Tool(names.PROPOSAL, "proposal"),
    Tool(names.ANSWER, "answer"),
    Tool(names.SKILL, "skill"),
    Tool(names.TOOL_SEARCH, "tool search"),
    Tool(names.SHELL, "shell"),
    Tool(names.EDIT, "edit"),
    Tool(names.READ, "read"),
)
"""The roles of tools that a profile does not name. They are all that the cautious profile has."""

_UNKNOWN_TOOL = Tool(ANY_TOOL, "other")


@dataclass(frozen=True)
class Profile:
    """All that the watchdog knows of one agent."""

    name: str
    tools: tuple[Tool, ...] = ()
    system_prompt: str = NEVER
    """Matches the agent's system prompt. It is used when the request has no tools."""

    wrappers: Mapping[str, Kind] = field(default_factory=dict)
    """Maps each tag that the agent puts into a user turn to the kind of text inside it."""
    turns: Mapping[str, Kind] = field(default_factory=dict)
    """Maps the start of each user turn that the user did not type to the turn's kind."""
    notices: Mapping[str, Kind] = field(default_factory=dict)
    """Like `turns`, for nudges, reports and summaries. They never change, so they help to tell histories apart."""
    ended: str = NEVER
    """Matches the start of a user turn which says that a command or a sub-agent has ended, and captures its id."""
    skill_file: str = NEVER
    """Matches the end of a path that the model reads to load a skill, and captures the skill's name."""
    skill_turn: str = NEVER
    """Matches the start of a user turn in which the agent gives a skill's text."""
    reminders_after: str = NEVER
    """Matches the end of a result after which the agent may append its wrappers."""
    spoken: str = NEVER
    """Matches the start of a wrapper or a turn that passes on the user's words, and captures them."""

    failed: str = NEVER
    """Matches the result of any call that was not run."""
    refused: str = NEVER
    """Matches the result of any call that the user refused, and captures what they typed, if anything."""
    unchanged: str = NEVER
    """Matches a whole result that only points to an earlier one."""
    wraps_in_json: bool = False
    """Whether the agent may put an output inside JSON. Any other's JSON is what the file or the command gave."""

    action: str = NEVER
    """Matches the end of a reply that asks an agent without tools to act."""
    output_turn: str = NEVER
    """Matches the start of the user turn in which such an agent gives the action's output."""
    added_files: str = NEVER
    """Matches the start of a turn in which the agent sends whole files, anew with every request."""

    title_request: str = NEVER
    """Matches the system prompt of a side request for a title."""
    summary_request: str = NEVER
    """Matches the system prompt of a side request for a summary."""
    suggestion_request: str = NEVER
    """Matches the start of the last message of a side request for a suggestion."""
    compaction_request: str = NEVER
    """Matches the start of the last message of the request by which the agent compacts its own history."""
    session_header: str | None = None
    sub_agent_header: str | None = None
    parent_header: str | None = None
    """The header in which a sub-agent names the session that started it."""

    commands: tuple[str, ...] = ()
    """The commands by which `lcs run` starts the agent."""
    own_compaction: str = ""
    """The setting that switches the agent's own compaction off, and where it goes."""
    side_requests: str = ""
    """The setting that switches its side requests off, and where it goes."""
    returns_reasoning: str = ""
    """The setting with which it sends the model's reasoning back, and where it goes."""
    remedies: Mapping[str, str] = field(default_factory=dict)
    """What `lcs why` advises under `lcs run`, by the cause of a cache miss."""

    def tool(self, name: str) -> Tool:
        """Return the agent's tool of that name. An MCP server's tool is not the agent's, whatever its name suggests."""
        if name.startswith("mcp_"):
            return _UNKNOWN_TOOL
        return _first_named(name, self.tools) or _common_tool(name)


def _first_named(name: str, tools: tuple[Tool, ...]) -> Tool | None:
    return next((tool for tool in tools if compiled(tool.name).fullmatch(name)), None)


@functools.lru_cache(maxsize=1024)
def _common_tool(name: str) -> Tool:
    return _first_named(name, COMMON_TOOLS) or _UNKNOWN_TOOL
