"""Makes a tool's definition smaller. Every form has all the parameters, with their types and their limits."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

Form = Literal["lossless", "slim", "signature"]
"""The lossless form lacks only what says nothing. The slim form also lacks all prose but the first sentence. A tool in
the signature form is slim in the request, but the model reads only its signature."""

Schema = dict[str, Any]

LONGEST_SENTENCE = 300
_PROSE = ("description", "title", "examples", "$comment")
_DEFINITIONS = ("$defs", "definitions")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", *_DEFINITIONS)
_LISTED_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE_SCHEMAS = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
_LOCAL_REFERENCE = re.compile(r"#/(?:\$defs|definitions)/([\w.-]+)(?:/.*)?")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s|(?<=\u3002)|\n\s*\n|\n(?=\s*[-*#A-Z])")


class NotUnderstood(Exception):
    """A schema of a shape that we do not know, which has to go on as it came."""


@dataclass(frozen=True)
class Definition:
    """What a request says of one tool, whatever its API."""

    name: str
    description: str
    parameters: Schema


def in_the_form(definition: Definition, form: Form) -> Definition:
    try:
        parameters = _without_unused_definitions(_without(definition.parameters, ("$schema",)))
        if form == "lossless":
            return Definition(definition.name, definition.description, parameters)
        return Definition(definition.name, first_sentence(definition.description), _without(parameters, _PROSE))
    except NotUnderstood:
        return definition


def full_description(definition: Definition) -> str:
    """Return the prose that the slim form lacks: the tool's description, and that of each parameter."""
    parameters = in_the_form(definition, "lossless").parameters
    lines = dict.fromkeys(f"- {path}: {one['description'].strip()}" for path, one in described_parameters(parameters))
    return "\n".join([definition.description.strip(), *lines]).strip()


def sentences_of(prose: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in _SENTENCE_END.split(prose)]


def first_sentence(description: str) -> str:
    prose = re.sub(r"\A(?:\s*#+ [^\n]*\n)+", "", description).strip()  # a heading says little
    prose = prose.removeprefix("- ")
    sentence = sentences_of(prose)[0]
    return sentence if len(sentence) <= LONGEST_SENTENCE else sentence[:LONGEST_SENTENCE] + "…"


def _with_inner_schemas(schema: Schema, change: Callable[[str, Schema], Schema]) -> Schema:
    """Change each schema directly inside this one. Elsewhere a key such as "description" is a name or a value."""

    def changed(name: str, inner: object) -> object:
        if isinstance(inner, bool):
            return inner
        if not isinstance(inner, dict):
            raise NotUnderstood
        return change(name, inner)

    result = dict(schema)
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            result[keyword] = {name: changed(name, inner) for name, inner in value.items()}
        elif keyword in (*_LISTED_SCHEMAS, "items") and isinstance(value, list):
            result[keyword] = [changed("", inner) for inner in value]
        elif keyword in (*_NAMED_SCHEMAS, *_LISTED_SCHEMAS):
            raise NotUnderstood
        elif keyword in _SINGLE_SCHEMAS:
            result[keyword] = changed("", value)
    return result


def _without(schema: Schema, keywords: tuple[str, ...]) -> Schema:
    kept = {keyword: value for keyword, value in schema.items() if keyword not in keywords}
    return _with_inner_schemas(kept, lambda _, inner: _without(inner, keywords))


def _without_unused_definitions(schema: Schema) -> Schema:
    used: set[str] = set()
    unvisited = set(_references_in({key: value for key, value in schema.items() if key not in _DEFINITIONS}))
    while unvisited:
        name = unvisited.pop()
        used.add(name)
        unvisited |= set(_references_in([schema.get(keyword, {}).get(name) for keyword in _DEFINITIONS])) - used
    kept = {}
    for keyword, value in schema.items():
        if keyword not in _DEFINITIONS:
            kept[keyword] = value
        elif in_use := {name: inner for name, inner in value.items() if name in used}:
            kept[keyword] = in_use
    return kept


def _references_in(value: object) -> Iterator[str]:
    """Yield the name of each definition that is referred to. Any other kind of reference could mean any of them."""
    if isinstance(value, list):
        for item in value:
            yield from _references_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in ("$ref", "$dynamicRef") or not isinstance(item, str):
                yield from _references_in(item)
            elif local := _LOCAL_REFERENCE.fullmatch(item):
                yield local[1]
            else:
                raise NotUnderstood


def described_parameters(schema: Schema, path: str = "") -> list[tuple[str, Schema]]:
    """Return the path and the schema of each parameter that has a description, at any depth."""
    found = []
    if path and isinstance(schema.get("description"), str):
        found.append((path, schema))

    def collect(name: str, inner: Schema) -> Schema:
        found.extend(described_parameters(inner, ".".join(filter(None, [path, name]))))
        return inner

    _with_inner_schemas(schema, collect)
    return found
