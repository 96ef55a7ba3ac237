"""The log of what the model has done: each call, and how it ended."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .calls import Use, action_of, command_of, exit_code, file_uses, has_failed, label, one_line
from .habits import habit
from .history import History
from .messages import Call, Message
from .transcript import Transcript


@dataclass(frozen=True)
class Step:
    call: Call
    result: Message | None
    was_cut: bool

    @cached_property
    def worked(self) -> bool:
        return self.result is not None and not has_failed(self.call, self.result)

    @cached_property
    def files(self) -> list[tuple[str, Use]]:
        uses = file_uses(self.call)
        if self.worked:
            return [(path, "partly read" if use == "read" and self.was_cut else use) for path, use in uses]
        # In `echo x > f && pytest`, the file is written although the tests fail.
        command = command_of(self.call) or ""
        if self.result and exit_code(self.result) and any(joint in command for joint in ("&&", ";")):
            return [(path, use) for path, use in uses if use == "changed"]
        return []

    @property
    def only_read(self) -> bool:
        return self.worked and command_of(self.call) is None and {use for _, use in self.files} in _READS

    def line(self) -> str:
        return f"- {label(self.call)}{self._change()} -> {self.ending()}"

    def _change(self) -> str:
        """What an edit replaced, so that the model can tell it from one that is still to make."""
        arguments = self.call.parsed()
        texts = [value for key, value in arguments.items() if key.lower().startswith(("old", "new"))]
        return f" ({' => '.join(one_line(str(text), 40) or 'nothing' for text in texts)})" if texts else ""

    def ending(self) -> str:
        if self.result is None:
            return "no result"
        lines = [line for line in self.result.text[-600:].splitlines() if line.strip() and not _is_markup(line)]
        if command_of(self.call) is None:
            return "ok" if self.worked else f"FAILED: {one_line(self.result.text, 80)}"
        code = exit_code(self.result)
        verdict = "ok" if self.worked else "FAILED" if code is None else f"FAILED, exit code {code}"
        return f"{verdict}: {one_line(lines[-1], 60)}" if lines else verdict


_READS = ({"read"}, {"partly read"}, {"read", "partly read"})


def _is_markup(line: str) -> bool:
    return line.startswith("</") or habit("closing note").search(line) is not None


def call_behind(transcript: Transcript, at: int) -> Call | None:
    """The call that an output answers. For an agent without tools, that is the action of the reply before it."""
    if transcript.messages[at].role == "tool":
        return transcript.call_of(at)
    if at and not transcript.has_tools and (action := action_of(transcript.messages[at - 1])):
        return Call("", action[0], json.dumps(action[1]))
    return None


def steps_of(history: History, end: int) -> Iterator[Step]:
    """Those of the replies before `end`, since the last clear."""
    transcript = history.transcript
    for reply, mark in zip(transcript.replies, transcript.marks, strict=True):
        if not history.origin <= reply < end:
            continue
        unanswered = list(transcript.messages[reply].calls)
        for at in transcript.after(mark):
            is_result = transcript.messages[at].role == "tool" or transcript.kind(at) == "output"
            if is_result and (call := call_behind(transcript, at)):
                yield Step(call, history.whole(at), history.is_edited(at, "cut"))
                unanswered = [other for other in unanswered if other != call]
        yield from (Step(call, None, was_cut=False) for call in unanswered)


def repeated_reads(transcript: Transcript, since: int) -> Iterator[tuple[str, int]]:
    """The path and the result's size for each read, from index `since` on, that repeats an earlier one exactly."""
    made = {call[1:] for message in transcript.messages[:since] for call in message.calls}
    for at in range(since, len(transcript)):
        if call := transcript.call_of(at):
            if call[1:] in made:
                yield from ((path, transcript.messages[at].size) for path, use in file_uses(call) if use != "changed")
            made.add(call[1:])
