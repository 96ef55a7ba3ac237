"""Writes a tool as one line, such as `search(query: string, limit?: integer) Search the wiki.`"""

import json

from .schemas import Definition, NotUnderstood, Schema, in_the_form

_NOT_IN_A_SIGNATURE = ("$ref", "$dynamicRef", "allOf", "not", "if", "prefixItems", "patternProperties")


def signature_of(definition: Definition) -> str | None:
    """Return the tool's line, or None if that could not name every parameter with its type."""
    slim = in_the_form(definition, "slim")
    try:
        if _alternatives_in(slim.parameters):
            return None
        return f"{slim.name}({_fields_of(slim.parameters)}) {slim.description}".rstrip()
    except NotUnderstood:
        return None


def _fields_of(schema: Schema) -> str:
    properties = schema.get("properties", {})
    required = schema.get("required", [])
    if not (isinstance(properties, dict) and isinstance(required, list)):
        raise NotUnderstood
    return ", ".join(f"{name}{'' if name in required else '?'}: {_type_of(one)}" for name, one in properties.items())


def _alternatives_in(schema: Schema) -> list[object]:
    alternatives = schema.get("anyOf") or schema.get("oneOf") or []
    if not isinstance(alternatives, list) or any(keyword in schema for keyword in _NOT_IN_A_SIGNATURE):
        raise NotUnderstood
    return alternatives


def _type_of(schema: object) -> str:
    if not isinstance(schema, dict):
        raise NotUnderstood
    if alternatives := _alternatives_in(schema):
        if "properties" in schema:
            raise NotUnderstood
        return "|".join(map(_type_of, alternatives))
    if "const" in schema:
        return json.dumps(schema["const"], ensure_ascii=False)
    if isinstance(schema.get("enum"), list):
        return "|".join(json.dumps(member, ensure_ascii=False) for member in schema["enum"])
    if "items" in schema:
        inner = _type_of(schema["items"])
        return f"({inner})[]" if "|" in inner else f"{inner}[]"
    if schema.get("properties"):
        return f"{{{_fields_of(schema)}}}"
    if isinstance(values := schema.get("additionalProperties"), dict) and values:
        return f"{{[key]: {_type_of(values)}}}"
    kind = schema.get("type", "any")
    return "|".join(map(str, kind)) if isinstance(kind, list) else str(kind)
