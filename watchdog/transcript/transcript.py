"""The history as the agent sent it, and how to find a place in it again after the agent has rewritten it.

Agents change clocks, wrappers and old outputs, but they echo the model's replies. So each reply gets a mark, and a
place is a number of messages after a marked reply.
"""

import bisect
import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from ..messages import Call, Message, Prompt, digest, memoised, once_per_message
from ..profiles import profile_of
from ..profiles.profile import Kind, Profile, compiled
from .calls import action_of
from .parts import Part, parts_of, text_of_a_notice

BEFORE_FIRST_REPLY = ""
"""The mark of the places that come before the first reply."""

_BY_ID = "id:"
_SHORTEST_DISTINCT_REPLY = 40
_LAST_WORD = re.compile(r"[A-Za-z0-9]{8,}\Z")
_WORD_AND_COUNTER = re.compile(r"[A-Za-z][a-z]*\d{0,4}")


class Place(NamedTuple):
    mark: str
    offset: int


class Original(NamedTuple):
    """A reply as it was before the agent rewrote it, as far as its mark depends on that."""

    name: str
    is_distinct: bool


FIRST_MESSAGE = Place(BEFORE_FIRST_REPLY, 1)


def is_unique(mark: str) -> bool:
    """Return whether the mark rests on a random id, so that no other conversation can have it."""
    return mark.startswith(_BY_ID)


def is_distinct(reply: Message) -> bool:
    """Return whether the reply says more than a "Done." that any conversation could hold."""
    return bool(reply.calls) or len(reply.text) >= _SHORTEST_DISTINCT_REPLY


def _is_random(call_id: str) -> bool:
    """Return whether the id is random, like `call_x7Kq2mPa`. Some servers only count: `call_0`, `functions.read:3`."""
    word = _LAST_WORD.search(call_id)
    return word is not None and len(set(word[0].lstrip("0"))) >= 5 and not _WORD_AND_COUNTER.fullmatch(word[0])


@once_per_message
def reply_name(reply: Message) -> str:
    """Return a name that leaves out what agents change: the reasoning, the spacing, and the spelling of arguments."""
    if reply.calls and _is_random(reply.calls[0].id):
        return _BY_ID + reply.calls[0].id[-64:].encode("ascii", "replace").decode()
    calls = [(call.id, call.name, json.dumps(call.parsed(), sort_keys=True)) for call in reply.calls]
    return digest("".join(reply.text.rpartition("</think>")[2].split()), json.dumps(calls))


def _marks_of(replies: list[Original]) -> list[str]:
    """Return each reply's mark. A "Done." is told from others by the reply before it, and a repeat by its number."""
    marks: list[str] = []
    seen: dict[str, int] = {}
    for reply in replies:
        name = digest(marks[-1], reply.name) if marks and not reply.is_distinct else reply.name
        seen[name] = seen.get(name, 0) + 1
        marks.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return marks


class Transcript:
    def __init__(
        self,
        messages: list[Message],
        profile: Profile,
        tool_names: tuple[str, ...] = (),
        originals: Mapping[str, Original] | None = None,
    ) -> None:
        self.messages = list(messages)
        self.profile = profile
        self.tool_names = tool_names
        self.has_tools = bool(tool_names) or any(message.calls for message in messages)
        self.replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        """The index of each of the model's replies."""
        self._originals = originals or {}
        first_seen = [self._as_first_seen(messages[at]) for at in self.replies]
        self.names = [original.name for original in first_seen]
        """Each reply's name. One that the agent has rewritten keeps the name that it first had."""
        self.marks = _marks_of(first_seen)
        self._reply_at = {BEFORE_FIRST_REPLY: -1, **dict(zip(self.marks, self.replies, strict=True))}
        self._parts: dict[int, list[Part]] = {}
        self.memo: dict[object, Any] = {}
        """A cache of what was derived from the messages. A summary in batches needs the same for every batch."""

    @classmethod
    def of(cls, prompt: Prompt) -> "Transcript":
        return cls(prompt.messages, profile_of(prompt), prompt.tool_names)

    def with_messages(self, messages: list[Message]) -> "Transcript":
        return Transcript(messages, self.profile, self.tool_names, self._originals)

    def with_originals(self, originals: Mapping[str, Original]) -> "Transcript":
        return Transcript(self.messages, self.profile, self.tool_names, originals)

    @cached_property
    def has_a_shell(self) -> bool:
        actions = (action_of(self.messages[at]) for at in self.replies[-8:])
        names = self.tool_names or [action.name for action in actions if action]
        return any(self.profile.tool(name).role == "shell" for name in names)

    @property
    def acts_in_text(self) -> bool:
        """Whether the agent has no tools, and runs what the model writes as text."""
        return not self.tool_names and any(action_of(self.messages[at]) for at in self.replies[-8:])

    def _as_first_seen(self, reply: Message) -> Original:
        name = reply_name(reply)
        return self._originals.get(name) or Original(name, is_distinct(reply))

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def newest_reply(self) -> int:
        """The index of the newest reply, or -1 if there is none."""
        return self.replies[-1] if self.replies else -1

    @property
    def newest_mark(self) -> str:
        return self.marks[-1] if self.marks else BEFORE_FIRST_REPLY

    def has(self, mark: str) -> bool:
        return mark in self._reply_at

    def index_of(self, mark: str) -> int:
        return self._reply_at[mark]

    def after(self, mark: str) -> range:
        """Return the indexes of the messages between that reply and the next."""
        reply = self._reply_at[mark]
        following = bisect.bisect_right(self.replies, reply)
        return range(reply + 1, self.replies[following] if following < len(self.replies) else len(self.messages))

    def place(self, at: int) -> Place:
        count = bisect.bisect_right(self.replies, at)
        mark = self.marks[count - 1] if count else BEFORE_FIRST_REPLY
        return Place(mark, at - self._reply_at[mark])

    def find(self, place: Place) -> int | None:
        """Return the index of a place. One past the messages that follow its reply gives the next reply, or the end."""
        if not self.has(place.mark):
            return None
        return min(self._reply_at[place.mark] + place.offset, self.after(place.mark).stop)

    def find_exactly(self, place: Place) -> int | None:
        """Return the index of the message at that very place, or None if there is none."""
        at = self.find(place)
        return at if at is not None and at < len(self) and self.place(at) == place else None

    def rewrite(self, at: int, text: str) -> None:
        self.messages[at] = self.messages[at].with_text(text)
        self._parts.pop(at, None)
        self.memo = {}

    def call_of(self, at: int) -> Call | None:
        """Return the call that the message at this index is the result of. Calls that share an id go by their order."""
        reply = at - self.place(at).offset
        if reply < 0 or self.messages[at].role != "tool":
            return None
        call_id = self.messages[at].call_id
        calls = [call for call in self.messages[reply].calls if call.id == call_id]
        if len(calls) < 2:
            return calls[0] if calls else None
        earlier = [one for one in self.messages[reply:at] if one.role == "tool" and one.call_id == call_id]
        return calls[min(len(earlier), len(calls) - 1)]

    def parts(self, at: int) -> list[Part]:
        if at not in self._parts:
            before = self.messages[at - 1] if at else None
            message = self.messages[at]
            self._parts[at] = parts_of(message, before, self.call_of(at), self.profile, has_tools=self.has_tools)
        return self._parts[at]

    def kind(self, at: int) -> Kind:
        """Return the kind of the message's main part."""
        parts = self.parts(at)
        return parts[0].kind if parts else "words"

    def text_of(self, kind: Kind, at: int) -> str:
        return "\n".join(part.text for part in self.parts(at) if part.kind == kind)

    def identifying_text(self, at: int) -> str:
        """Return the text by which histories are told apart: the user's words, or a notice from the agent.

        Stored anchors and traces are digests of it, so it must stay the same from one release to the next.
        """
        return self.text_of("words", at) or text_of_a_notice(self.messages[at], self.profile)

    def is_loaded(self, at: int) -> bool:
        """Return whether the message gives the model a skill, or the tools that it has searched for."""
        if call := self.call_of(at):
            return self.profile.tool(call.name).role == "tool search" or any(part.name for part in self.parts(at))
        message = self.messages[at]
        return message.role == "user" and compiled(self.profile.skill_turn).match(message.text.lstrip()) is not None

    def is_from_the_user(self, at: int) -> bool:
        """Return whether it is a message of the user's. Their response to a question or an approval is not one.

        Where the model ends each task with a call, the next message comes as that call's result.
        """
        message = self.messages[at]
        if message.role == "tool":
            call = self.call_of(at)
            return call is not None and self.profile.tool(call.name).role == "answer" and self.kind(at) == "words"
        return message.role == "user" and self.kind(at) == "words" and bool(self.parts(at) or message.media)

    def latest_words(self) -> int | None:
        """Return the index of the newest message in which the user said or attached something. It may be a result."""
        newest_first = filter(self.is_from_the_user, reversed(range(len(self))))
        return memoised(self.memo, "latest words", lambda: next(newest_first, None))

    def user_messages(self) -> list[int]:
        """Return the index of each message of the user's."""
        return memoised(self.memo, "user messages", lambda: list(filter(self.is_from_the_user, range(len(self)))))

    def replies_between(self, start: int, end: int) -> list[int]:
        return self.replies[bisect.bisect_left(self.replies, start) : bisect.bisect_left(self.replies, end)]

    def reports_the_end_of(self, running_id: str, since: int) -> bool:
        """Return whether the agent says, from the index `since` on, that what runs under this id has ended."""
        for at in range(since, len(self.messages)):
            if self.messages[at].role == "user":
                text = self.messages[at].text
                ended = compiled(self.profile.ended).match(text)
                # Other agents give the id in a tag of their notice.
                if (ended and ended[1] == running_id) or f">{running_id}<" in text:
                    return True
        return False
