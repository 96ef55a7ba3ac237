"""A few lines of text for each group of tools, however many tools it has."""

from collections.abc import Iterator

from ..text import counted, excerpt, tokens
from .opening import ToolGroup, ToolShare

MAX_GROUPS = 8
MAX_NAMES = 3
MAX_NAME_LENGTH = 30
INDENT = " " * 12


def describe_groups(groups: list[ToolGroup]) -> Iterator[str]:
    for group in groups[:MAX_GROUPS]:
        name = excerpt(group.name, MAX_NAME_LENGTH) if group.name else "the agent's own"
        yield f"{_estimate(group.tokens)}  {name}: {counted(len(group.tools), 'tool')}"
        yield from (INDENT + remark for remark in _remarks_on(group))
    if rest := groups[MAX_GROUPS:]:
        size = sum(group.tokens for group in rest)
        yield f"{_estimate(size)}  {counted(len(rest), 'smaller group')}, which `lcs context --json` lists"


def _estimate(count: int) -> str:
    return f"{'~' + tokens(count) if count else 0:>8}"


def _remarks_on(group: ToolGroup) -> Iterator[str]:
    if never_called := [tool for tool in group.tools if not tool.called and not tool.dropped]:
        yield f"never called: {_name_subset(never_called, group)}"
    if shrunk := [tool for tool in group.tools if tool.form]:
        yield f"shrunk, which saves ~{tokens(group.saved_tokens)}: {_name_subset(shrunk, group)}"
    if dropped := [tool for tool in group.tools if tool.dropped]:
        yield f"dropped by llama-server, so the model cannot call them: {_name_subset(dropped, group)}"


def _name_subset(subset: list[ToolShare], group: ToolGroup) -> str:
    """Return a phrase for some of a group's tools: "all", "all but" a few, or the first few names."""
    others = [tool for tool in group.tools if tool not in subset]
    if not others:
        return "all"
    if len(others) <= MAX_NAMES < len(subset):
        return f"all but {_short_names(others, group)}"
    more = f" and {len(subset) - MAX_NAMES} more" if len(subset) > MAX_NAMES else ""
    return _short_names(subset[:MAX_NAMES], group) + more


def _short_names(tools: list[ToolShare], group: ToolGroup) -> str:
    names = [tool.name for tool in tools]
    if group.name:
        names = [name.removeprefix("mcp__").removeprefix(f"{group.name}_").lstrip("_") for name in names]
    return ", ".join(excerpt(name, MAX_NAME_LENGTH) for name in names)
