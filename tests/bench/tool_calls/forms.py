"""The three ways to show tools to the model, each as the fields that it adds to a request."""

import json
from dataclasses import asdict

from lab.install import Missing
from littlecoder_status.dialects.tools import with_signatures
from littlecoder_status.watchdog.opening.schemas import Definition, in_the_form
from littlecoder_status.watchdog.opening.signatures import signature_of


def definitions_in(folder, names):
    """Find the named tools in the folder's JSON files, each of which has `tools` as in a chat completion request."""
    lists = [json.loads(path.read_bytes())["tools"] for path in sorted(folder.glob("*.json"))]
    found = {tool["function"]["name"]: tool["function"] for tools in lists for tool in tools}
    if absent := [name for name in names if name not in found]:
        raise Missing(f"No list in {folder} has {', '.join(absent)}. Check --tools.")
    return [Definition(name, found[name]["description"], found[name]["parameters"]) for name in names]


def whole(definitions):
    return {"tools": [{"type": "function", "function": asdict(definition)} for definition in definitions]}


def slim(definitions):
    return whole([in_the_form(definition, "slim") for definition in definitions])


def signatures(definitions):
    """The template prints each signature where it would print the definition, and so as a JSON string."""
    body = slim(definitions)
    return with_signatures(body, body["tools"], {one.name: signature_of(one) for one in definitions})


FORMS = {"whole": whole, "slim": slim, "signatures": signatures}
