"""Derives the log of what the model has done: each call, and how the agent's framing says that it ended."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from ..messages import Call, Message, memoised, shared_length
from ..profiles.profile import NEVER, Profile, ToolRole, compiled
from ..prompts import QUOTE_REFUSED
from ..transcript.calls import action_of, command_line_of, file_uses, label, one_line, role_of
from ..transcript.effects import name_only_looks
from ..transcript.outputs import failing_line, last_line, readable
from ..transcript.parts import split_off_reminders
from ..transcript.shell import CommandLine, FileUse
from ..transcript.transcript import Transcript
from .history import History

Verdict = Literal["failed", "running", "done", "unknown"]

LONGEST_QUOTE = 90
LONGEST_ERROR = 300
# The marks in a step's line. `Step.line` writes them and `without_quotes` reads them, in stored handovers too.
_BULLET = "- "
_COLON = ": "
_QUOTE = '"'
# Only keeps a file from being listed. No verdict rests on it.
_SOUNDS_LIKE_A_FAILURE = re.compile(
    r"(?i)error|fail|cannot|could ?n.t|unable|refused|denied|rejected|invalid|abort|cancel|not found|no such|\bnot\b"
    r"|no changes?|occurrences|multiple|overlap|blocked|unsupported|modified since|doesn.t|\bE(?:NOENT|ACCES|ISDIR)"
)
_FAILED_CD = re.compile(r"(?im)^[^\n]{0,40}\b(?:cd|pushd):(?:\d+:)? [^\n]{0,300}(?:no such file|not a dir|can't cd)")


@dataclass(frozen=True)
class Step:
    """One call of the model's, with its result."""

    call: Call
    result: Message | None
    profile: Profile
    at: int = -1
    """The index of the result, or of the reply if there is none."""
    was_partly_hidden: bool = False
    """Whether the model saw only a part of the result."""
    is_a_recall: bool = False
    """Whether lcs wrote the result in place of the shell."""
    waits_for: Call | None = None
    """The running command that this call polls."""

    @cached_property
    def role(self) -> ToolRole:
        return role_of(self.call, self.profile)

    @cached_property
    def _command(self) -> CommandLine | None:
        return command_line_of(self.call, self.profile)

    @cached_property
    def _text(self) -> str:
        return split_off_reminders(self.result.text, self.profile).output if self.result else ""

    def _shows(self, sign: Literal["done", "failed", "exit_code", "running", "partial"]) -> re.Match[str] | None:
        return compiled(getattr(self.profile.tool(self.call.name), sign)).search(self._text)

    @cached_property
    def output(self) -> str:
        """What the command printed or the file holds, without the agent's framing."""
        return compiled(self.profile.tool(self.call.name).framing).sub("", readable(self._text)).strip()

    @cached_property
    def exit_code(self) -> int | None:
        found = self._shows("exit_code")
        return int(found[1]) if found else None

    @cached_property
    def running_id(self) -> str | None:
        found = self._shows("running")
        return found[1] if found else None

    @property
    def handle(self) -> str:
        """The id of what the step left in the background, with the word for it."""
        return f"{'session' if self.role in ('shell', 'wait') else 'sub-agent'} ID {self.running_id}"

    @cached_property
    def ended_ids(self) -> list[str]:
        """The ids of the sub-agents that the result shows to have ended."""
        return compiled(self.profile.tool(self.call.name).ended).findall(self._text)

    @cached_property
    def was_refused(self) -> bool:
        return compiled(self.profile.refused).match(self._text) is not None

    @cached_property
    def _was_run(self) -> bool:
        return not (self.result is None or self.was_refused or compiled(self.profile.failed).search(self._text))

    @cached_property
    def verdict(self) -> Verdict:
        """How the call ended. It is "unknown" unless the agent's framing shows it."""
        if self.result is None or self.is_a_recall:
            return "unknown"
        if self.running_id:
            return "running"
        if self.result.failed or not self._was_run or self.exit_code or self._shows("failed"):
            return "failed"
        if self.exit_code is None and not self._shows("done"):
            return "unknown"
        if self._command and self._command.hides_failure:
            return "unknown"
        is_a_command = self.role in ("shell", "wait") and not (self._command and self._command.only_reads)
        return "unknown" if is_a_command and failing_line(self.output) else "done"

    @cached_property
    def files(self) -> list[FileUse]:
        """The files that the step is known to have read or changed, and those that it may have changed."""
        if not self._was_run or self.is_a_recall:
            return []
        if self._command and _FAILED_CD.search(self.output):
            return []  # the commands after it ran in another folder, or not at all
        files = []
        for file in file_uses(self.call, self.profile):
            if not file.is_a_change:
                if self._gave_a_file:
                    is_whole = not self.was_partly_hidden and not self._shows("partial")
                    files.append(file if is_whole else file._replace(use="partly read"))
            elif self.verdict == "done" or self.exit_code == 0:
                files.append(file)
            elif self._may_have_changed_files:
                files.append(file.in_doubt())
        return files

    @property
    def changed_paths(self) -> list[str]:
        """The files that it has changed or removed, or may have."""
        return [file.path for file in self.files if file.is_a_change]

    @property
    def _gave_a_file(self) -> bool:
        if self.verdict != "unknown":
            return self.verdict == "done"
        is_short = len(self.output) <= LONGEST_ERROR and self.output.count("\n") < 4
        return not (is_short and _SOUNDS_LIKE_A_FAILURE.search(self.output))

    @property
    def _may_have_changed_files(self) -> bool:
        if self._command and not self._command.is_one_command:
            return True  # in `echo x > f && pytest`, the file is written although the tests fail
        if self.verdict == "failed" or (self.role == "edit" and self.profile.tool(self.call.name).done != NEVER):
            return False
        return not _SOUNDS_LIKE_A_FAILURE.search(self.output[:LONGEST_ERROR].partition("\n")[0])

    @cached_property
    def only_read(self) -> bool:
        return bool(self.files) and (self._command.only_reads if self._command else self.role == "read")

    @cached_property
    def is_an_action(self) -> bool:
        """Whether the step was run and may have had an effect that should not be repeated or forgotten.

        Looking and checking are not actions. Nor are edits by a file tool or a patch, whose files are listed anyway.
        """
        if not self._was_run or self.is_a_recall:
            return False
        if self._command:
            return self._command.may_have_effects
        if self.role == "edit":
            # A role can be a guess from the name, and `create_issue` edits no file.
            return not file_uses(self.call, self.profile)
        return self.role == "other" and not name_only_looks(self.call.name)

    @property
    def is_a_check(self) -> bool:
        """Whether the step ran a command that tests, lints or builds."""
        return self._was_run and self._command is not None and self._command.has_a_check

    def line(self) -> str:
        """Describe the step in one line: the call, what it changed, and how it ended."""
        call = label(self.waits_for or self.call, self.profile) + self._change()
        return _BULLET + _COLON.join(filter(None, [call, self.ending()]))

    def _change(self) -> str:
        """Return where an edit's two texts differ, so that the model can tell it from an edit that is still to make."""
        arguments = self.call.parsed()
        if isinstance(edits := arguments.get("edits"), list) and edits and isinstance(edits[0], dict):
            arguments = edits[0]
        old = [str(text) for key, text in arguments.items() if key.startswith("old")]
        new = [str(text) for key, text in arguments.items() if key.startswith("new")]
        if self.role != "edit" or not old or not new:
            return ""
        same = shared_length(old[0], new[0])
        start = max(old[0].rfind("\n", 0, same) + 1, same - 20)
        return f" ({one_line(old[0][start:], 40) or 'nothing'} => {one_line(new[0][start:], 40) or 'nothing'})"

    def ending(self) -> str:
        """Return how the step ended, with a quote of its most informative line. The text is empty for a plain read."""
        if self.result is None:
            return "no result"
        if self.is_a_recall:
            return "a recall"
        if self.was_refused:
            return "refused by the user"
        if self.verdict == "running":
            return f"went on in the background, {self.handle}"  # unlike "still running", this stays true
        if self.only_read:
            return ""
        if self.verdict == "done" and self.role == "edit":
            return "done"
        known = ["failed"] if self.verdict == "failed" else []
        if self.exit_code is not None and self.verdict != "unknown":
            known.append(f"exit code {self.exit_code}")
        if self.verdict != "failed" and self._command and self._command.only_lists and self.output.count("\n") > 2:
            return ", ".join(known) or "a listing"  # no single line of a listing tells how it went
        quote = _QUOTE + one_line(self.telling_line, LONGEST_QUOTE) + _QUOTE if self.telling_line else ""
        return _COLON.join(filter(None, [", ".join(known), quote])) or "no output"

    @cached_property
    def telling_line(self) -> str:
        """The most informative line of the result."""
        if self.role not in ("shell", "wait") or not self._was_run:
            return self.output.partition("\n")[0]
        if not self.exit_code and (failure := self._shows("failed")) and not self._text.startswith(("{", "[")):
            reason = self._text[failure.start() :].strip()  # such as a timeout, which only the framing tells of
            return next((line for line in reason.splitlines() if not line.startswith("<")), reason)
        return failing_line(self.output) or last_line(self.output)


def without_quotes(record: str) -> str:
    """Return a handover's text with a note in place of the quote that ends each `Step.line`.

    It reads the text and not the history, because the agent may since have pruned the outputs that were quoted.
    """
    lines = []
    for line in record.split("\n"):
        before, _, quoted = line.partition(_COLON + _QUOTE)
        has_a_quote = before.startswith(_BULLET) and quoted.endswith(_QUOTE)
        lines.append(before + _COLON + QUOTE_REFUSED if has_a_quote else line)
    return "\n".join(lines)


def call_of_output(transcript: Transcript, at: int) -> Call | None:
    """Return the call that the message is the output of. Without tools, that is the previous reply's action."""
    if transcript.messages[at].role == "tool":
        return transcript.call_of(at)
    is_an_output = at > 0 and not transcript.has_tools and transcript.kind(at) == "output"
    return action_of(transcript.messages[at - 1]) if is_an_output else None


def step_at(history: History, at: int) -> Step | None:
    """Return the step whose result has this index."""
    call = call_of_output(history.transcript, at)
    if call is None:
        return None
    profile = history.transcript.profile
    was_partly_hidden = history.is_edited(at, "cut") or history.is_edited(at, "shorten")
    is_a_recall = history.is_edited(at, "recall") and role_of(call, profile) == "shell"
    return Step(call, history.whole(at), profile, at, was_partly_hidden, is_a_recall)


def steps_of(history: History, start: int, end: int) -> Iterator[Step]:
    """Yield the steps of the replies from the index `start` up to `end`."""
    known: dict[int, list[Step]] = memoised(history.memo, steps_of, dict)
    started: dict[str, Call] = {}
    for reply in history.transcript.replies_between(start, end):
        if reply not in known:
            known[reply] = _steps_of_a_reply(history, reply)
        for step in known[reply]:
            if step.running_id:
                started.setdefault(step.running_id, step.call)
            if step.role == "wait" and step.result:
                polled = [started[name] for name in map(str, step.call.parsed().values()) if name in started]
                step = replace(step, waits_for=polled[0]) if polled else step
            yield step


def _steps_of_a_reply(history: History, reply: int) -> list[Step]:
    """Return the reply's steps: first those that have a result, and then those that have none."""
    transcript = history.transcript
    steps = [step for at in transcript.after(transcript.place(reply).mark) if (step := step_at(history, at))]
    without_a_result = Counter(transcript.messages[reply].calls) - Counter(step.call for step in steps)
    return steps + [Step(call, None, transcript.profile, reply) for call in sorted(without_a_result.elements())]


class RepeatedRead(NamedTuple):
    path: str
    size: int
    """The size of the result in bytes."""


def repeated_reads(transcript: Transcript, since: int) -> Iterator[RepeatedRead]:
    """Yield each read from the index `since` on that repeats an earlier call exactly."""
    made = {(call.name, call.arguments) for message in transcript.messages[:since] for call in message.calls}
    for at in range(since, len(transcript)):
        call = transcript.call_of(at)
        if call is None:
            continue
        if (call.name, call.arguments) in made:
            for file in file_uses(call, transcript.profile):
                if not file.is_a_change:
                    yield RepeatedRead(file.path, transcript.messages[at].size)
        made.add((call.name, call.arguments))
