"""Keeps a clock in the prompt from breaking the cache: a text goes on with the times of day that it first had."""

import re
from collections.abc import Mapping

from .messages import Prompt, digest
from .transcript import Transcript

_TIME = re.compile(r"(?<![\d:])\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm]\b)?(?!\d)")
_HINT = re.compile(r":\d\d")  # far quicker to search for
_SEPARATOR = "|"


def without_times(text: str) -> str:
    return _TIME.sub("(time)", text) if _HINT.search(text) else text


class Clocks:
    """The times of day that each text had when it was first seen."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known = known
        self.learned: dict[str, str] = {}

    def steady(self, prompt: Prompt, transcript: Transcript) -> str:
        """Put the first times back in the transcript's words and rules, and give the system prompt with its own."""
        for at, message in enumerate(transcript.messages):
            if message.role in ("user", "system") and transcript.kind(at) != "output" and _HINT.search(message.text):
                # Until the model has answered a message, another time in it may be the user's correction.
                is_answered = at < transcript.newest_reply
                transcript.rewrite(at, self._as_first_seen(message.text, transcript.place(at), settled=is_answered))
        return self._as_first_seen(prompt.system, ("system",), settled=True)

    def _as_first_seen(self, text: str, place: tuple[object, ...], *, settled: bool) -> str:
        times = _TIME.findall(text) if _HINT.search(text) else []
        if not times:
            return text
        key = digest(*place, without_times(text), len(times))
        if not settled or key not in self._known:
            self.learned[key] = _SEPARATOR.join(times)
            return text
        first_times = iter(self._known[key].split(_SEPARATOR))
        return _TIME.sub(lambda _: next(first_times), text)
