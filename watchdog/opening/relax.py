"""Relaxes the part of a tool's schema that the server cannot make a grammar of. The tool keeps all its parameters."""

import re
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any

from .schemas import Definition

LARGEST_BOUND = 1000
"""llama.cpp writes a rule for each repetition that a bound allows, and refuses about twice this many."""
_MEND = "relax "
_ABOUT_A_SCHEMA = re.compile(r"(?i)grammar|schema|generate parser")
_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_PLAIN = ("type", "description", "properties", "required", "items", "enum", "default")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BY_NAME = ("properties", "$defs", "definitions", "patternProperties")
_DATA = ("enum", "const", "default", "examples", "required")
STAGES = ("large limits", "limits and patterns", "unusual keywords")
"""What goes, from the least to the most. Each stage takes in those before it. The names are stored."""


def relaxations_to_try(error: str, definitions: list[Definition]) -> Iterator[set[str]]:
    """Yield mends for one tool at a time, so that success names the tool, and then for all that a stage changes.

    That costs little, as the server refuses a grammar before it reads the prompt.
    """
    schemas = {one.name: one.parameters for one in definitions}
    mends: dict[str, str] = {}
    for stage in STAGES if _ABOUT_A_SCHEMA.search(error) else ():
        changed = [name for name, schema in schemas.items() if _relaxed(schema, stage) != schema]
        for name in changed:
            schemas[name] = _relaxed(schemas[name], stage)
            mends[name] = f"{_MEND}{stage}: {name}"
            yield {mends[name]}
        if changed:
            yield set(mends.values())


def relaxed_tools(mends: Set[str]) -> dict[str, str]:
    """Return the stage of each tool that these mends relax, by its name."""
    pairs = [mend.removeprefix(_MEND).split(": ", 1) for mend in mends if mend.startswith(_MEND)]
    return {name: stage for stage, name in sorted(pairs, key=lambda pair: (STAGES.index(pair[0]), pair[1]))}


def relaxed(definition: Definition, stage: str) -> Definition:
    return replace(definition, parameters=_relaxed(definition.parameters, stage))


def _relaxed(schema: Any, stage: str) -> Any:
    if isinstance(schema, list):
        return [_relaxed(one, stage) for one in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if _goes(keyword, value, stage):
            continue
        if keyword in _BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: _relaxed(inner, stage) for name, inner in value.items()}
        else:
            kept[keyword] = value if keyword in _DATA else _relaxed(value, stage)
    if stage == STAGES[-1] and "type" not in kept:  # llama.cpp takes no description without a type
        return {key: value for key, value in kept.items() if key in ("properties", "required", "enum")}
    return kept


def _goes(keyword: str, value: Any, stage: str) -> bool:
    if stage == STAGES[0]:
        return keyword in _BOUNDS and isinstance(value, int | float) and value > LARGEST_BOUND
    if stage == STAGES[1]:
        return keyword in (*_BOUNDS, "pattern", "format")
    types = value if isinstance(value, list) else [value]
    return keyword not in _PLAIN or (keyword == "type" and any(one not in _TYPES for one in types))
