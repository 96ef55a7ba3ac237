"""When two calls, or two results, count as the same."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..messages import Call
from ..transcript.transcript import Transcript
from .steps import Step

MOST_COUNTERS = 3
"""With more numbers that differ, a result is new data."""
_TIME_OR_ID = re.compile(
    r"(?i)\d{4}-\d\d-\d\d[T ]?|\b\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\b\d+(?:\.\d+)? ?(?:[mµn]?s|secs?|seconds)\b"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]{6,}\b|/tmp\w{6,}"
    r"|(?<![a-z0-9])(?=[a-z]*\d)(?=\d*[a-z])[a-z0-9]{12,}\b|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b"
)
_NUMBER = re.compile(r"\d+")


class Outcome(NamedTuple):
    """A result, without the times and ids that differ from one run to the next."""

    words: str
    numbers: list[str]
    exit_code: int | None
    images: tuple[object, ...]

    def is_like(self, other: "Outcome") -> bool:
        """Return whether the two differ in nothing but a few numbers, which may be counters."""
        if (self.words, self.exit_code, self.images) != (other.words, other.exit_code, other.images):
            return False
        return sum(ours != theirs for ours, theirs in zip(self.numbers, other.numbers, strict=False)) <= MOST_COUNTERS


def outcome_of(step: Step, transcript: Transcript) -> Outcome:
    text = _TIME_OR_ID.sub("", step.output)
    following = range(step.at, transcript.after(transcript.place(step.at).mark).stop)
    # Some agents send a result's image in a turn of its own.
    carriers = [at for at in following if at == step.at or transcript.messages[at].role == "user"]
    images = tuple(image for at in carriers for image in transcript.messages[at].media)
    return Outcome(_NUMBER.sub("0", text), _NUMBER.findall(text), step.exit_code, images)


def only_counters_differ(outcomes: Sequence[Outcome]) -> bool:
    """Return whether each number of these results is either fixed or new every time, unlike a count of failures."""
    columns = zip(*(outcome.numbers for outcome in outcomes), strict=False)
    return all(len(set(column)) in (1, len(outcomes)) for column in columns)


def signature_of(call: Call) -> str:
    """Return the call's name and arguments, less a command's description, which the model may word anew each time."""
    arguments = call.parsed()
    if "command" in arguments:
        arguments.pop("description", None)
    return call.name + json.dumps(arguments, sort_keys=True)
