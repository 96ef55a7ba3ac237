"""Puts the groups of tools into a few lines each, however many tools there are."""

from collections.abc import Iterator

from ..text import counted, excerpt, tokens
from .opening import ToolGroup, ToolShare

MOST_GROUPS = 8
MOST_NAMES = 3
LONGEST_NAME = 30
INDENT = " " * 12


def lines_about(groups: list[ToolGroup]) -> Iterator[str]:
    for group in groups[:MOST_GROUPS]:
        name = excerpt(group.name, LONGEST_NAME) if group.name else "the agent's own"
        yield f"{_estimate(group.tokens)}  {name}: {counted(len(group.tools), 'tool')}"
        yield from (INDENT + remark for remark in _remarks_on(group))
    if rest := groups[MOST_GROUPS:]:
        size = sum(group.tokens for group in rest)
        yield f"{_estimate(size)}  {counted(len(rest), 'smaller group')}, which `lcs context --json` lists"


def _estimate(count: int) -> str:
    return f"{'~' + tokens(count) if count else 0:>8}"


def _remarks_on(group: ToolGroup) -> Iterator[str]:
    if never_called := [tool for tool in group.tools if not tool.called and not tool.dropped]:
        yield f"never called: {_which(never_called, group)}"
    if shrunk := [tool for tool in group.tools if tool.form]:
        yield f"shrunk, which saves ~{tokens(group.saved_tokens)}: {_which(shrunk, group)}"
    if dropped := [tool for tool in group.tools if tool.dropped]:
        yield f"dropped by llama-server, so the model cannot call them: {_which(dropped, group)}"


def _which(chosen: list[ToolShare], group: ToolGroup) -> str:
    """Name the chosen tools, or else the others if those are so few that all of them can be named."""
    others = [tool for tool in group.tools if tool not in chosen]
    if not others:
        return "all"
    if len(others) <= MOST_NAMES < len(chosen):
        return f"all but {_names(others, group)}"
    more = f" and {len(chosen) - MOST_NAMES} more" if len(chosen) > MOST_NAMES else ""
    return _names(chosen[:MOST_NAMES], group) + more


def _names(tools: list[ToolShare], group: ToolGroup) -> str:
    names = [tool.name for tool in tools]
    if group.name:
        names = [name.removeprefix("mcp__").removeprefix(f"{group.name}_").lstrip("_") for name in names]
    return ", ".join(excerpt(name, LONGEST_NAME) for name in names)
