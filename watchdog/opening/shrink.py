"""Decides which tools to shrink, and gives the model a shrunken tool's full description when it first uses it."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .. import prompts
from ..history.history import History
from ..messages import byte_length
from ..profiles.profile import Profile
from .schemas import Definition, Form, in_the_form
from .signatures import signature_of
from .values import values_in

CROWDED = 1 / 3
"""The share of the window that the opening must exceed for tools to be shrunk."""


class ToolForm(NamedTuple):
    """How one tool is shrunk."""

    name: str
    form: Form
    values: str = ""
    """The text that names the values which the tool takes. It follows what is left of the description."""


ToolForms = tuple[ToolForm, ...]


def choose_forms(
    definitions: Sequence[Definition], profile: Profile, excess_bytes: float, *, may_use_signatures: bool = False
) -> ToolForms:
    """Choose forms that save `excess_bytes`, if possible. The agent's main tools, which have a role, stay whole."""
    names = [definition.name for definition in definitions]
    candidates = [one for one in definitions if profile.tool(one.name).role == "other" and names.count(one.name) == 1]
    sizes = {definition.name: _size_of(definition) for definition in candidates}
    values = {definition.name: values_in(definition) for definition in candidates}
    forms: dict[str, ToolForm] = {}
    steps: list[Form] = ["lossless", "slim", "signature"] if may_use_signatures else ["lossless", "slim"]
    for form in steps:
        for definition in sorted(candidates, key=lambda one: -sizes[one.name]):
            smaller = ToolForm(definition.name, form, "" if form == "lossless" else values[definition.name])
            size = _size_in_the_form(definition, form) + byte_length(smaller.values)
            if excess_bytes > 0 and size < sizes[definition.name]:
                excess_bytes -= sizes[definition.name] - size
                sizes[definition.name] = size
                forms[definition.name] = smaller
    return tuple(sorted(forms.values()))


def _size_in_the_form(definition: Definition, form: Form) -> int:
    if form == "signature" and (signature := signature_of(definition)):
        return byte_length(json.dumps(signature.removeprefix(definition.name), ensure_ascii=False))
    return _size_of(in_the_form(definition, form))


def _size_of(definition: Definition) -> int:
    return byte_length(json.dumps([definition.description, definition.parameters], ensure_ascii=False))


def with_descriptions(history: History, descriptions: Mapping[str, str]) -> History:
    """Add each slim tool's full description to a new result of that tool, unless the model reads it already."""
    transcript = history.transcript
    for at in range(max(transcript.newest_reply + 1, history.start), len(transcript)):
        call = transcript.call_of(at)
        if call is None or call.name not in descriptions or at in history.edits:
            continue
        heading = prompts.FULL_DESCRIPTION.format(name=call.name)
        if not any(heading in message.text for message in history.view()):
            note = f"{heading}\n{descriptions[call.name]}\n{prompts.END_OF_THE_DESCRIPTION}"
            history = history.with_edit("description", at, history.messages[at].with_text(note))
    return history
