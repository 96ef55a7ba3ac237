"""Weighs the tools that a request offers: as the agent sent them, and as the model reads them."""

import functools
import json
from collections.abc import Iterator
from typing import NamedTuple

from ..dialects import RESPONSES
from ..dialects.values import Json
from ..store.records import OfferedTool
from ..text import excerpt
from ..watchdog.messages import byte_length
from ..watchdog.opening.shrink import ToolForms
from .turn import Attempt

LONGEST_NAME = 128
"""MCP allows no longer one."""


class _Weighed(NamedTuple):
    name: str
    namespace: str | None
    size: int
    is_a_function: bool


def offered_tools(attempt: Attempt) -> tuple[OfferedTool, ...]:
    draft = attempt.draft
    # llama-server turns a Responses request into a chat request, and silently leaves out every other type of tool.
    only_functions = draft.dialect is RESPONSES and attempt.server.is_llamacpp
    return _tools_in(draft.prompt.tools, attempt.turn.draft.prompt.tools, draft.tool_forms, only_functions)


@functools.lru_cache(maxsize=8)
def _tools_in(forwarded: str, whole: str, forms: ToolForms, only_functions: bool) -> tuple[OfferedTool, ...]:
    """Take the tools as JSON, after and before shrinking. They seldom change, so the result is kept."""
    form_of = dict(forms)
    return tuple(
        OfferedTool(
            name=stored_name(original.name),
            namespace=tool.namespace and stored_name(tool.namespace),
            size=0 if only_functions and not tool.is_a_function else tool.size,
            saved=original.size - tool.size,
            form=None if tool.namespace else form_of.get(original.name),
            is_dropped=only_functions and not tool.is_a_function,
        )
        for tool, original in zip(_weighed(forwarded), _weighed(whole), strict=True)
    )


def stored_name(name: str) -> str:
    return excerpt(name, LONGEST_NAME)


def _weighed(tools: str) -> Iterator[_Weighed]:
    for tool in json.loads(tools or "[]"):
        if members := _members_of(tool):
            # Each member also bears its share of the namespace's own description.
            shared = (_size_of(tool) - sum(map(_size_of, members))) // len(members)
            for member in members:
                yield _Weighed(_name_of(member), _name_of(tool), _size_of(member) + shared, is_a_function=False)
        else:
            yield _Weighed(_name_of(tool), None, _size_of(tool), is_a_function=tool.get("type") == "function")


def _members_of(tool: Json) -> list[Json]:
    """Give the tools inside a namespace, which is how codex sends those of an MCP server."""
    members = tool.get("tools") if tool.get("type") == "namespace" else None
    return [member for member in members if isinstance(member, dict)] if isinstance(members, list) else []


def _name_of(tool: Json) -> str:
    """A tool that the server would run itself, such as `web_search`, has only a type."""
    function = tool.get("function")
    name = function.get("name") if isinstance(function, dict) else tool.get("name")
    return str(name or tool.get("type"))


def _size_of(tool: Json) -> int:
    return byte_length(json.dumps(tool, ensure_ascii=False))
