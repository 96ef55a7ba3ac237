"""Reads and rewrites the tools' definitions. The three APIs differ only in where they put the same three fields."""

import functools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..watchdog.messages import byte_length
from ..watchdog.opening.relax import relaxed
from ..watchdog.opening.schemas import Definition, full_description, in_the_form
from ..watchdog.opening.shrink import ToolForms
from ..watchdog.opening.signatures import signature_of
from .values import Json


class Shrunk(NamedTuple):
    """A request's tools after shrinking. Requests share them, so they are never changed in place."""

    tools: list[Json]
    text: str
    """Their JSON, with each signature in the place of its tool."""
    descriptions: dict[str, str]
    """The full description of each slim tool."""
    signatures: dict[str, str]


def definitions_in(tools: str) -> list[Definition]:
    """Return the plain functions among the tools, which come as JSON."""
    return list(filter(None, map(_definition_of, json.loads(tools or "[]"))))


@functools.lru_cache(maxsize=4)
def shrunk(tools: str, forms: ToolForms) -> Shrunk:
    """Return the tools, which come as JSON, each in the form that is named for it."""
    chosen = {one.name: one for one in forms}
    written = []
    descriptions = {}
    signatures = {}
    for tool in json.loads(tools):
        definition = _definition_of(tool)
        if definition and definition.name in chosen:
            _, form, values = chosen[definition.name]
            smaller = in_the_form(definition, form)
            tool = _with_definition(tool, replace(smaller, description=_followed_by(values, smaller.description)))
            if form != "lossless":
                descriptions[definition.name] = full_description(definition)
            if form == "signature" and (signature := signature_of(definition)):
                signatures[definition.name] = _followed_by(values, signature)
        written.append(tool)
    return Shrunk(written, json.dumps(_printed(written, signatures), ensure_ascii=False), descriptions, signatures)


def _followed_by(values: str, text: str) -> str:
    return f"{text} {values}" if values else text


def with_relaxed_tools(body: Json, stages: dict[str, str]) -> Json:
    """Return the request with the schema of each named tool relaxed to its stage."""
    if not (stages and body.get("tools")):
        return body
    tools = []
    for tool in body["tools"]:
        definition = _definition_of(tool)
        stage = definition and stages.get(definition.name)
        tools.append(_with_definition(tool, relaxed(definition, stage)) if definition and stage else tool)
    return body | {"tools": tools}


def with_signatures(body: Json, chat_tools: list[Json], signatures: dict[str, str]) -> Json:
    """Have llama.cpp's template print these signatures. The grammar still comes from the body's own `tools`."""
    options = body.get("chat_template_kwargs") or {}
    return body | {"chat_template_kwargs": options | {"tools": _printed(chat_tools, signatures)}}


def _printed(tools: list[Json], signatures: dict[str, str]) -> list[Json]:
    printed = []
    for tool in tools:
        definition = _definition_of(tool)
        signature = definition and signatures.get(definition.name)
        printed.append({"type": "function", "function": signature} if signature else tool)
    return printed


def _definition_of(tool: Json) -> Definition | None:
    function = tool.get("function", tool)
    name = function.get("name")
    description = function.get("description") or ""
    parameters = function.get(_schema_key(function), {})
    is_a_function = tool.get("type", "function") == "function" or "input_schema" in tool
    is_plain = is_a_function and isinstance(name, str) and isinstance(description, str) and isinstance(parameters, dict)
    return Definition(name, description, parameters) if is_plain else None


def _with_definition(tool: Json, definition: Definition) -> Json:
    if "function" in tool:
        return tool | {"function": _with_definition(tool["function"], definition)}
    fields = {"description": definition.description, _schema_key(tool): definition.parameters}
    return tool | {key: value for key, value in fields.items() if value or tool.get(key)}


def _schema_key(function: Json) -> str:
    return "input_schema" if "input_schema" in function else "parameters"


class WeighedTool(NamedTuple):
    name: str
    namespace: str | None
    size: int
    is_a_function: bool


def weigh(tools: str) -> Iterator[WeighedTool]:
    """Yield the size in bytes of each of the tools, which come as JSON. codex groups an MCP server's in a namespace."""
    for tool in json.loads(tools or "[]"):
        inner = tool.get("tools") if tool.get("type") == "namespace" else None
        if members := [member for member in inner if isinstance(member, dict)] if isinstance(inner, list) else []:
            share_of_the_namespace = (_size_of(tool) - sum(map(_size_of, members))) // len(members)
            for member in members:
                yield WeighedTool(_name_of(member), _name_of(tool), _size_of(member) + share_of_the_namespace, False)
        else:
            yield WeighedTool(_name_of(tool), None, _size_of(tool), tool.get("type") == "function")


def _name_of(tool: Json) -> str:
    """Return the tool's name. One that the server would run itself, such as `web_search`, has only a type."""
    function = tool.get("function")
    name = function.get("name") if isinstance(function, dict) else tool.get("name")
    return str(name or tool.get("type"))


def _size_of(tool: Json) -> int:
    return byte_length(json.dumps(tool, ensure_ascii=False))
