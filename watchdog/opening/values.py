"""Finds the values that a tool takes, where only its prose names them. A shrunken tool still has to show those.

It goes by layout and punctuation, and so works in any language.
"""

import re
from collections.abc import Iterator

from ..transcript.calls import one_line
from .schemas import Definition, NotUnderstood, described_parameters, first_sentence, sentences_of

LONGEST_MEANING = 80
LONGEST_SENTENCE = 160
_ENTRY = re.compile(r"""^[ \t]*[-*•] +[*`"']*(\w[\w.:/@-]*?)[*`"']*(?: ?: | [-\u2013\u2014] |\uff1a)(.+)""", re.M)
"""An entry of a list that names a value and explains it, such as `- explore: Finds files.`"""
_TAGGED_NAME = re.compile(r"<name>\s*([^<\s]+)\s*</name>")
_QUOTED_WORD = re.compile(r"""(?<![A-Za-z0-9])(["'`])[^\s"'`]+\1""")
_WORDS_IN_A_ROW = re.compile(r"[\w-]+(?:, ?|\u3001|\uff0c| ?\| ?)[\w-]+(?:, ?|\u3001|\uff0c| ?\| ?)\w")


def values_in(definition: Definition) -> str:
    """Return the parts of the tool's prose that name values, as one line. It is empty if there are none."""
    try:
        return " ".join(f"[{text}]" for text in [*_listed(definition.description), *_of_the_parameters(definition)])
    except NotUnderstood:
        return ""


def _listed(description: str) -> Iterator[str]:
    """Yield each name that the description lists, with the start of its meaning."""
    for name, meaning in _ENTRY.findall(description):
        yield f"{name}: {one_line(first_sentence(meaning), LONGEST_MEANING)}"
    if names := _TAGGED_NAME.findall(description):
        yield ", ".join(names)


def _of_the_parameters(definition: Definition) -> Iterator[str]:
    """Yield the first sentence that quotes or lists values, for each parameter whose schema leaves them open."""
    for path, schema in described_parameters(definition.parameters):
        if "enum" in schema or schema.get("type") in ("boolean", "integer", "number"):
            continue
        for sentence in sentences_of(schema["description"]):
            if _WORDS_IN_A_ROW.search(sentence):
                yield f"{path}: {sentence}"  # whole, as the list may be long
                break
            if _QUOTED_WORD.search(sentence):
                yield f"{path}: {sentence if len(sentence) <= LONGEST_SENTENCE else _quoted_words(sentence)}"
                break


def _quoted_words(sentence: str) -> str:
    return ", ".join(dict.fromkeys(found[0] for found in _QUOTED_WORD.finditer(sentence)))
