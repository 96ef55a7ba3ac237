"""The figures of a replay. They come from what the server got, so any version of lcs can be measured."""

import json
import re
from collections import Counter

from lab.apis import parsed, text_of
from littlecoder_status.dialects import CHAT
from littlecoder_status.watchdog.history.history import History
from littlecoder_status.watchdog.history.steps import steps_of
from littlecoder_status.watchdog.transcript.transcript import Transcript

READ_PER_SECOND, WRITTEN_PER_SECOND = 1000, 40
IN_VIEW = 0.8
"""A text is in view if this share of its lines is."""
OK_WITH_A_FAILURE = re.compile(r"(?:-> ok|exit code 0): .*(?:FAIL|\berror\b|(?<!0 )\bfailed\b|panic)", re.IGNORECASE)
SED_SCRIPT = re.compile(r"\d*,?\d*s([/|#]).*\1.*\1g?|\d+(?:,\d+)?[pd]|/.*/[pd]|\+\d+")
FILE_LISTS = re.compile(r"^# Files [\w ]+\n((?:.+\n)*)|^(?:Changed|Read|Partly read): (.*)", re.MULTILINE)


class Score:
    def __init__(self, engine):
        self.figures = Counter()
        self._engine = engine
        self._last_prompt = []
        self._last_length = 0
        self._suspect_lines = set()

    def take(self, history, reply, requests):
        """One turn, with the requests that it caused. Says whether it was a compaction."""
        self.figures["turns"] += 1
        if not requests:
            self.figures["dead turns"] += 1
            return False
        sent, shown = requests[-1], shown_in(requests[-1].messages)
        was_compacted = sent.messages[: len(self._last_prompt)] != self._last_prompt
        for summary in [seen for seen in requests if seen.kind == "summary"]:
            self.figures["summaries"] += 1
            self.figures["seconds"] += summary.fresh / READ_PER_SECOND + summary.output / WRITTEN_PER_SECOND
        for ahead in [seen for seen in requests if seen.kind == "checkpoint"]:
            self.figures["seconds"] += ahead.fresh / READ_PER_SECOND + ahead.output / WRITTEN_PER_SECOND
        if was_compacted:
            self._take_compaction(history, sent, shown)
        for old_text in filter(str.strip, old_texts(reply)):
            self.figures["edits"] += 1
            self.figures["edits in view"] += is_in_view(old_text, shown)
        if history[-1]["role"] == "user":
            self.figures["messages"] += 1
            self.figures["messages added to"] += "[Hidden lines" in text_of(sent.messages[-1]["content"])
        self._last_prompt, self._last_length = sent.messages, len(history)
        return was_compacted

    def take_the_verdicts(self, recording):
        """The one figure that is this checkout's, whichever lcs is measured."""
        transcript = Transcript.of(CHAT.read(recording))
        for step in steps_of(History(transcript), 0, len(transcript)):
            if step.call.id in recording["failed"]:
                self.figures["failed calls"] += 1
                self.figures["taken for done"] += step.verdict == "done"

    def _take_compaction(self, history, sent, shown):
        new_turns = self._engine.turns(sent.body)[-1 - (len(history) - self._last_length) :]
        self.figures["compactions"] += 1
        self.figures["seconds"] += max(sent.fresh - self._engine.count(new_turns), 0) / READ_PER_SECOND
        replies = [message for message in history if message["role"] == "assistant"]
        answers = [reply["content"] for reply in replies if reply["content"].strip() and "tool_calls" not in reply]
        for answer in answers[-3:]:
            self.figures["answers"] += 1
            self.figures["answers in view"] += is_in_view(answer, shown)
        self._suspect_lines |= suspect_lines(sent.text)
        self.figures["suspect lines"] = len(self._suspect_lines)


def shown_in(messages):
    texts = [text_of(message.get("content")) for message in messages]
    for call in (call for message in messages for call in message.get("tool_calls", [])):
        texts += map(str, parsed(call["function"]["arguments"]).values())
    return "\n".join(texts)


def is_in_view(text, shown):
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return sum(line in shown for line in lines) >= IN_VIEW * len(lines)


def old_texts(reply):
    """What each of the reply's edits replaces."""
    for call in reply.get("tool_calls", []):
        arguments = json.loads(call["function"]["arguments"])
        if call["function"]["name"] == "apply_patch":
            yield "\n".join(line[1:] for line in arguments["input"].splitlines() if line.startswith(("-", " ")))
        else:
            yield arguments.get("old_string") or arguments.get("oldText") or ""


def suspect_lines(prompt):
    listed = [name for lines, line in FILE_LISTS.findall(prompt) for name in [*lines.splitlines(), *line.split(", ")]]
    return {*filter(OK_WITH_A_FAILURE.search, prompt.splitlines()), *filter(SED_SCRIPT.fullmatch, listed)}
