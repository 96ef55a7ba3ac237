"""Reads a server's response, streamed or whole, into a neutral reply."""

import json
import time
from abc import ABC, abstractmethod

from ..watchdog.messages import Call
from ..watchdog.meter import Progress, Speed, Usage
from ..watchdog.model import Reply
from ..watchdog.reply.deltas import END, Delta, Kind
from ..watchdog.reply.problems import Prefix
from . import sse
from .values import MALFORMED, Json, count, milliseconds, string


class Reader(ABC):
    """The reader of one response. What it cannot read, it leaves unknown."""

    def __init__(self, prefix: Prefix | None = None) -> None:
        """`prefix` is what the model was given to go on from. The reply begins with it."""
        self.prefix = prefix or Prefix()
        self.reply = Reply(self.prefix.text, self.prefix.reasoning)
        self.usage = Usage()
        self.model: str | None = None
        self.progress: Progress | None = None
        self.speed = Speed()
        self.made_a_checkpoint: bool | None = None
        """Whether the server saved a checkpoint. Only llama-server's progress shows it."""
        self.option_behind_the_event: str | None = None
        """The request's option that alone brought the latest event about, if any."""
        self.finished = False
        self.broke_off = False
        """Whether the stream was lost before its end."""
        self.status = 200
        self.sent_at = time.monotonic()
        """When the request was sent, which is just after its reader is made."""
        self.seconds = 0.0
        """How long the server had taken by the latest event."""
        self._deltas: list[Delta] = []
        self._call_numbers: dict[object, int] = {}
        """The position in the reply of each call, by the key that the stream has for it."""

    def feed(self, event: bytes) -> list[Delta]:
        """Read one event, and return what it adds to the reply."""
        self.option_behind_the_event = None
        data = sse.data_of(event)
        if data == b"[DONE]":
            self.finished = True
            return [END]
        if event.startswith(b"error:"):  # older llama.cpp
            self.reply.error = event[6:].decode(errors="replace").strip()
            return []
        return self._take(data)

    def whole(self, body: bytes) -> list[Delta]:
        """Read a response that is not streamed, and return all that it adds to the reply."""
        self.finished = True
        return self._take(body)

    def _take(self, data: bytes) -> list[Delta]:
        self._deltas = []
        self.seconds = time.monotonic() - self.sent_at
        try:
            value = json.loads(data)
            if value.get("error"):
                self.reply.error = json.dumps(value["error"])
                return []
            if isinstance(timings := value.get("timings"), dict) and not value.get("prompt_progress"):
                self._read_timings(timings)
            self._read(value)
        except MALFORMED:
            pass
        return self._deltas

    def _read_timings(self, timings: Json) -> None:
        """Read what llama-server adds to an event. While it reports progress, these are not yet valid."""
        usage = self.usage
        fresh = count(timings.get("prompt_n"))
        written = count(timings.get("predicted_n"))
        usage.prompt_ms = milliseconds(timings.get("prompt_ms"))
        usage.output_ms = milliseconds(timings.get("predicted_ms"))
        self.speed = Speed.of(fresh, usage.prompt_ms, written, usage.output_ms)
        # Without the cached tokens, which ik_llama.cpp leaves out, the fresh ones would pass for the whole prompt.
        if fresh is not None and (cached := count(timings.get("cache_n"))) is not None:
            usage.input = fresh
            usage.cache_read = cached
            usage.output = written

    @abstractmethod
    def _read(self, value: Json) -> None: ...

    def _add(self, reasoning: object = None, text: object = None) -> None:
        if reasoning and isinstance(reasoning, str):
            self.reply.reasoning += reasoning
            self._deltas.append(Delta(Kind.REASONING, reasoning))
        if text and isinstance(text, str):
            self.reply.text += text
            self._deltas.append(Delta(Kind.TEXT, text))

    def _add_whole(self, reasoning: str, text: str) -> None:
        """Add what the deltas have not brought. llama-server repeats the prefix in a whole reply."""
        self._add(_rest(reasoning, self.reply.reasoning, self.prefix.reasoning), None)
        self._add(None, _rest(text, self.reply.text, self.prefix.text))

    def _begin_call(self, key: object, call_id: object, name: object) -> None:
        self._call_numbers[key] = len(self.reply.calls)
        self.reply.calls.append(Call(string(call_id) or "", string(name) or "", ""))
        self._deltas.append(Delta(Kind.CALL_START, string(name) or ""))

    def _add_arguments(self, key: object, text: object) -> None:
        if text and isinstance(text, str):
            number = self._call_numbers[key]
            call = self.reply.calls[number]
            self.reply.calls[number] = call._replace(arguments=call.arguments + text)
            self._deltas.append(Delta(Kind.ARGUMENTS, text))

    def _end_a_part(self) -> None:
        self._deltas.append(END)

    def _end(self, *, by_itself: bool, short: bool) -> None:
        self.reply.has_ended = True
        self.reply.stopped_by_itself |= by_itself
        self.reply.stopped_short |= short
        self._end_a_part()


def _rest(whole: str, known: str, prefix: str) -> str:
    """Return what follows the known text in the whole one. Servers differ in the space that they trim."""
    if whole.startswith(known):
        return whole[len(known) :]
    if known != prefix:
        return ""  # the deltas have brought all of it
    return whole.lstrip().removeprefix(prefix.strip())
