"""Decides which tools to shrink, and gives the model a shrunken tool's full description when it first uses it."""

import json
from collections.abc import Mapping, Sequence

from .. import prompts
from ..history.history import History
from ..messages import byte_length
from ..profiles.profile import Profile
from .schemas import Definition, Form, in_the_form
from .signatures import signature_of

CROWDED = 1 / 3
"""The share of the window that the opening must exceed for tools to be shrunk."""

ToolForms = tuple[tuple[str, Form], ...]
"""The name and the form of each tool that is shrunk."""


def choose_forms(
    definitions: Sequence[Definition], profile: Profile, excess_bytes: float, *, may_use_signatures: bool = False
) -> ToolForms:
    """Choose forms that save `excess_bytes`, if possible. The agent's main tools, which have a role, stay whole."""
    names = [definition.name for definition in definitions]
    candidates = [one for one in definitions if profile.tool(one.name).role == "other" and names.count(one.name) == 1]
    sizes = {definition.name: _size_of(definition) for definition in candidates}
    forms: dict[str, Form] = {}
    steps: list[Form] = ["lossless", "slim", "signature"] if may_use_signatures else ["lossless", "slim"]
    for form in steps:
        for definition in sorted(candidates, key=lambda one: -sizes[one.name]):
            size = _size_in_the_form(definition, form)
            if excess_bytes > 0 and size < sizes[definition.name]:
                excess_bytes -= sizes[definition.name] - size
                sizes[definition.name] = size
                forms[definition.name] = form
    return tuple(sorted(forms.items()))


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
