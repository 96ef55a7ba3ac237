"""Finds a call that the model wrote but the server did not parse, without knowing any model's syntax.

Every syntax has the same outline: some markup, the tool's name, soon after that a parameter's name, and markup at the
end. lcs only finds where such a call begins. It never runs one.
"""

import re

from ..messages import Prompt

_OPENS = "<[{"
_CLOSES = tuple(">]}")
_MOST_MARKUP = 120
"""How far the start of the markup, and the first parameter, can be from the tool's name, in characters."""
_MOST_SPACES = 3
"""With more than this many between the start of the markup and the name, it is a sentence."""


def start_of_a_written_call(text: str, prompt: Prompt) -> int | None:
    """Return where the text begins to be a call of one of the prompt's tools, if it ends as one."""
    if not text.rstrip().endswith(_CLOSES):
        return None
    starts = []
    for name, parameters in zip(prompt.tool_names, prompt.tool_parameters, strict=True):
        for found in re.finditer(rf"(?<=[^\w\s`/-])\n?{re.escape(name)}(?![\w ./-])", text):
            following = text[found.end() : found.end() + _MOST_MARKUP]
            has_a_parameter = not parameters or any(_is_marked_up(one, following) for one in parameters)
            is_quoted = text.count("```", 0, found.start()) % 2 == 1
            if has_a_parameter and not is_quoted and (start := _start_of_the_markup(text, found.start())) is not None:
                starts.append(start)
                break
    return min(starts, default=None)


def _is_marked_up(word: str, text: str) -> bool:
    return re.search(rf"[^\w\s]{re.escape(word)}[^\w\s]", text) is not None


def _start_of_the_markup(text: str, name_at: int) -> int | None:
    for at in range(max(name_at - _MOST_MARKUP, 0), name_at):
        markup = text[at:name_at]
        if text[at] in _OPENS and markup.count(" ") <= _MOST_SPACES and "`" not in text[max(at - 1, 0) : name_at]:
            return at
    return None
