"""What a profile can say of an agent. Every pattern is a regular expression, in which `.` matches a line break too."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["words", "rules", "plan", "reply", "output", "handover"]
ToolRole = Literal[
    "read",
    "edit",
    "shell",
    "wait",  # asks after a command that was still running
    "question",  # its result is the user's answer
    "plan",  # writes the whole list of what is to do
    "task",  # adds one entry to that list, or changes one
    "proposal",  # puts a plan to the user
    "answer",  # gives the user the result of a task
    "skill",
    "other",
]

NEVER = r"\A(?!)"
ANY_TOOL = ".*"


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL)


@dataclass(frozen=True)
class Tool:
    name: str
    """A pattern for its whole name."""
    role: ToolRole
    keys: tuple[str, ...] = ()
    """The parameters by which the agent is recognised."""
    done: str = NEVER
    failed: str = NEVER
    exit_code: str = NEVER
    """Its group is the code."""
    running: str = NEVER
    """Its group is the id by which the model can ask after the command."""
    partial: str = NEVER
    """A read gave only a part of the file."""
    framing: str = NEVER
    """All in a result that the agent wrote, and the command or the file did not."""


_UNKNOWN_TOOL = Tool(ANY_TOOL, "other")


@dataclass(frozen=True)
class Profile:
    name: str
    tools: tuple[Tool, ...] = ()
    system_prompt: str = NEVER
    """Recognises the agent when it sends no tools."""

    wrappers: Mapping[str, Kind] = field(default_factory=dict)
    """The tags that it puts into a user turn, and what they hold."""
    turns: Mapping[str, Kind] = field(default_factory=dict)
    """How a user turn begins that the user did not type, and what it is."""
    reminders_after: str = NEVER
    """The end of a result, at which it may append its wrappers."""
    spoken: str = NEVER
    """How a wrapper or a turn begins that passes on the user's words. Its group is those words."""

    failed: str = NEVER
    """The result of any tool that was not run."""
    refused: str = NEVER
    """The result of any call that the user refused. Its group is what they typed, if anything."""
    unchanged: str = NEVER
    """A whole result that only points to an earlier one."""

    action: str = NEVER
    """Without tools: how a reply ends that asks the agent to act."""
    output_turn: str = NEVER
    """Without tools: how the agent's answer to that begins."""
    added_files: str = NEVER
    """How a turn begins in which it sends whole files, anew with every request."""

    title_request: str = NEVER
    summary_request: str = NEVER
    """These two are in the system prompt of a side request."""
    suggestion_request: str = NEVER
    """How the last message of a side request begins."""
    session_header: str | None = None
    sub_agent_header: str | None = None

    commands: tuple[str, ...] = ()
    """By which `lcs run` starts it."""
    remedies: Mapping[str, str] = field(default_factory=dict)
    """What `lcs why` advises under `lcs run`, by the cause of a cache miss."""

    def tool(self, name: str) -> Tool:
        """An MCP server's tool is not the agent's, whatever its name says."""
        if name.startswith("mcp_"):
            return _UNKNOWN_TOOL
        return next((tool for tool in self.tools if compiled(tool.name).fullmatch(name)), _UNKNOWN_TOOL)
