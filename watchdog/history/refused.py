"""Decides what to try when a server refuses a request because of something in its history.

Most servers need none of these mends, and the model reads the prompt better without. So they are tried only after a
refusal, the least harmful first, and the first that the server takes is kept for the conversation.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import NamedTuple

from .. import prompts
from ..messages import Message, digest, once_per_message
from .steps import without_quotes

ExtraMend = str
"""One of the names below, or the name of an attachment or a text to leave out. The names are stored."""
MOVE_IMAGES = "move images"
JOIN_WORDS = "join words"
OWN_IDS = "own ids"
PLAIN_FORM = "plain form"
NO_ATTACHMENTS = "no attachments"
NO_ATTACHMENTS_IN_RESULTS = "name images"
"""A mend that only conversations of format 3 have."""

NO_QUOTES = "text of outputs in the handover"

MOST_SUSPECTS = 4
_ATTACHMENT = "attachment "
_TEXT = "text "
_NUMBER_OR_ID = re.compile(r"[\w-]*\d[\w-]*")
_ABOUT_THE_PROMPT = re.compile(r"(?i)jinja|template|role|content|image|audio|video|modal|vision|utf-?8|invalid string")
_ABOUT_ITS_SIZE = re.compile(r"(?i)tokens|length|context|memory|too (?:long|large|big)")


class Refused(NamedTuple):
    """A server's refusal of a request."""

    status: int
    error: str
    is_repeated: bool
    """Whether the request before got the very same response."""

    @property
    def may_be_the_historys_fault(self) -> bool:
        """Whether a mend could help. A 500 may pass by itself, and mlx-lm responds with 404 to any fault."""
        is_about_the_prompt = _ABOUT_THE_PROMPT.search(self.error) is not None
        if self.status == 500:
            return is_about_the_prompt or self.is_repeated
        return self.status in (400, 413, 415, 422) or (self.status == 404 and is_about_the_prompt)

    @property
    def may_be_a_texts_fault(self) -> bool:
        """Whether to try leaving out a text. That is a loss, so not if the server is short of room, or unwell."""
        is_lasting = self.status in (400, 404, 422) or self.is_repeated
        return is_lasting and self.status != 413 and not _ABOUT_ITS_SIZE.search(self.error)


def is_another_refusal(error: str, earlier: str) -> bool:
    """Return whether two errors differ in more than numbers and ids. If so, a mend has cured one of two causes."""
    return _NUMBER_OR_ID.sub("", error) != _NUMBER_OR_ID.sub("", earlier)


def mends_to_try(view: list[Message], accepted: list[Message] | None, refused: Refused) -> Iterator[set[ExtraMend]]:
    """Yield sets of mends, the least harmful first. `accepted` is the last view that the server took, if known."""
    if not refused.may_be_the_historys_fault:
        return
    for mends in _single_mends(view, accepted, refused):
        yield mends
        yield mends | {JOIN_WORDS}


def _single_mends(view: list[Message], accepted: list[Message] | None, refused: Refused) -> Iterator[set[ExtraMend]]:
    if any(map(has_a_shared_id, view)):
        yield {OWN_IDS}
    yield {MOVE_IMAGES}
    yield {PLAIN_FORM}

    # A server may take only so many images, or fail on a single one, or take none.
    replies = [at for at, message in enumerate(view) if message.role == "assistant"]
    newest_reply = max(replies, default=0)
    older = {name for message in view[:newest_reply] for name in _names_of_attachments(message)}
    newer = {name for message in view[newest_reply:] for name in _names_of_attachments(message)}
    yield from (older, newer, older | newer)

    if (replies or any(message.is_record for message in view[:1])) and refused.may_be_a_texts_fault:
        yield {NO_QUOTES}  # a handover can bring back a line of an output that the server has refused
        known = set(map(_name_of_the_text, view[:newest_reply] if accepted is None else accepted))
        suspects = [message for message in view if _name_of_the_text(message) not in known]
        suspects.sort(key=lambda message: message.role != "tool")
        for message in suspects[:MOST_SUSPECTS]:
            yield {_name_of_the_text(message)}
        yield {_name_of_the_text(message) for message in suspects}
        yield {_name_of_the_text(message) for message in view if message.role == "tool"}


def has_a_shared_id(reply: Message) -> bool:
    return len({call.id for call in reply.calls}) < len(reply.calls)


def for_another_model(mends: frozenset[ExtraMend]) -> frozenset[ExtraMend]:
    """Return the mends without those that leave out attachments, which another model may be able to see."""
    return frozenset(one for one in mends if one != NO_ATTACHMENTS_IN_RESULTS and not one.startswith(_ATTACHMENT))


def leaves_out_a_text(mends: Set[ExtraMend]) -> bool:
    return any(one.startswith(_TEXT) for one in mends)


def without_what_is_refused(message: Message, mends: Set[ExtraMend]) -> Message:
    """Put a note in the place of each attachment or text that the server does not take."""
    if leaves_out_a_text(mends) and _name_of_the_text(message) in mends:
        calls = tuple(call._replace(arguments="{}") for call in message.calls)
        message = replace(message, text=prompts.TEXT_REFUSED, reasoning="", calls=calls, edited=True)
    if NO_QUOTES in mends and message.is_record:
        message = replace(message, text=without_quotes(message.text))
    if not message.media:
        return message
    is_a_result = message.role == "tool"
    takes_none = NO_ATTACHMENTS in mends or (is_a_result and NO_ATTACHMENTS_IN_RESULTS in mends)
    kept = () if takes_none else tuple(part for part in message.media if _name_of(part) not in mends)
    if len(kept) == len(message.media):
        return message
    note = prompts.IMAGE_LEFT_OUT if is_a_result else prompts.ATTACHMENT_REFUSED
    return replace(message, text=f"{message.text}\n{note}".strip(), media=kept, edited=True)


@once_per_message
def _name_of_the_text(message: Message) -> ExtraMend:
    """Return the mend that leaves out the message's text. Removing a reply's reasoning does not change it."""
    return _TEXT + digest(message.role, message.text, *(call.arguments for call in message.calls))


def _names_of_attachments(message: Message) -> list[ExtraMend]:
    return [_name_of(part) for part in message.media]


def _name_of(attachment: object) -> ExtraMend:
    """Return the mend that leaves out the attachment. It hashes only a sample, as there may be megabytes of data."""
    data = max(_strings_in(attachment), key=len, default="")
    return _ATTACHMENT + digest(len(data), data[:: len(data) // 4096 + 1])


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(inner)
