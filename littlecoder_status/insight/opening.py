"""The opening's size by MCP server or tool prefix, and the window that it needs."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from ..store.records import Contents, OfferedTool
from ..watchdog.bytes_per_token import PROSE_BYTES_PER_TOKEN
from ..watchdog.opening.shrink import CROWDED
from ..watchdog.profiles import profile_named
from ..watchdog.profiles.profile import Profile

WINDOW_STEP = 4096
_MCP_SERVER = re.compile(r"mcp__(.+?)(?:__|\Z)")
_PREFIX = re.compile(r"([^_]+)_.")


@dataclass(frozen=True)
class ToolShare:
    """One tool's share of the context, in estimated tokens."""

    name: str
    tokens: int
    saved_tokens: int
    form: str | None
    called: bool
    dropped: bool


@dataclass(frozen=True)
class ToolGroup:
    name: str | None
    """The MCP server or the prefix, or None for the agent's own tools."""
    tokens: int
    saved_tokens: int
    tools: list[ToolShare]


def tool_groups(contents: Contents, profile_name: str | None) -> list[ToolGroup] | None:
    """Return the groups and their tools, the largest first, or None if the tools were not recorded."""
    if contents.tools is None:
        return None
    tokens_per_byte = contents.parts.get("tools", 0) / max(sum(tool.size for tool in contents.tools), 1)
    prefixes = _prefixes_of_servers(contents.tools, profile_named(profile_name))
    shares = defaultdict(list)
    for tool in sorted(contents.tools, key=lambda tool: -tool.size):
        prefix = _prefix_of(tool)
        share = ToolShare(
            name=tool.name,
            tokens=round(tool.size * tokens_per_byte),
            saved_tokens=round(tool.saved / PROSE_BYTES_PER_TOKEN),
            form=tool.form,
            called=tool.name in contents.called and not tool.is_dropped,
            dropped=tool.is_dropped,
        )
        shares[_server_of(tool) or (prefix if prefix in prefixes else None)].append(share)
    groups = [
        ToolGroup(name, sum(tool.tokens for tool in tools), sum(tool.saved_tokens for tool in tools), tools)
        for name, tools in shares.items()
    ]
    return sorted(groups, key=lambda group: -group.tokens)


def _server_of(tool: OfferedTool) -> str | None:
    found = _MCP_SERVER.match(tool.namespace or tool.name)
    return found[1] if found else tool.namespace


def _prefix_of(tool: OfferedTool) -> str | None:
    found = _PREFIX.match(tool.name)
    return found[1] if found and not _server_of(tool) else None


def _prefixes_of_servers(tools: tuple[OfferedTool, ...], profile: Profile) -> set[str]:
    """Return the prefixes that several tools without a role share, as opencode's `server_tool` names do.

    A lone `web_fetch` is no sign of a server named `web`, and the agent's `read_file` is none of one named `read`.
    """
    counts = Counter(_prefix_of(tool) for tool in tools if profile.tool(tool.name).role == "other")
    return {prefix for prefix, count in counts.items() if prefix and count > 1}


def opening_tokens(contents: Contents) -> int:
    return contents.parts.get("system", 0) + contents.parts.get("tools", 0)


def suggested_window(contents: Contents, window: int | None) -> int | None:
    """Return a window that the opening would not crowd, or None if it does not crowd this one."""
    needed = opening_tokens(contents) / CROWDED
    return math.ceil(needed / WINDOW_STEP) * WINDOW_STEP if window and needed > window else None
