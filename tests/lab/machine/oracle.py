"""Works out from what the user did, and from what lcs said, what a conversation's next prompt must show."""

from collections import Counter
from dataclasses import dataclass, replace

from littlecoder_status.watchdog import prompts

from . import commands
from .markers import SUMMARIES, markers_in
from .prompt import Fault, require, require_none, tokens_in
from .server import WINDOW

SIZE_TOLERANCE = WINDOW * 0.05
FEW_TOKENS = 100
FEW_TOKENS_FOR_A_SUMMARY = 250
"""This has room for the instruction."""
TOTALS = {"input": "fresh", "output": "output", "cache_read": "cached"}


@dataclass(frozen=True)
class Expected:
    """What the next prompt must show. An empty one expects nothing."""

    in_view: frozenset = frozenset()
    unpinned: frozenset = frozenset()
    """None of these may be in the handover, which the server has to read anew anyway."""
    summaries: frozenset = frozenset()
    """Each must be in view, or have been handed to a summary that is."""
    percent: float | None = None
    """The size that lcs has stated."""


@dataclass(frozen=True)
class Compaction:
    """What an undo must bring back, and what it must take away."""

    before: Expected
    summaries_written: frozenset


class Oracle:
    """Follows one conversation."""

    def __init__(self, markers):
        self.markers = markers
        self.id = None
        self.last = None
        """The latest prompt."""
        self.expected = Expected()
        self.is_revised = False
        """Since the latest prompt, lcs has told of a compaction, a clear, a correction or an undo."""
        self.is_read_ahead = False
        self.compactions_told = 0
        self.compactions = []
        """Those that an undo can take back, the latest last."""
        self.knows_every_compaction = True
        """That list is whole, back to the start or to a clear."""
        self.compaction_is_promised = False
        self.clear_is_pending = False
        self.may_be_cleared = set()
        self.must_stay_cleared = set()
        self.corrections = {}
        """Each correction, by the summary that it replaced."""
        self.withdrawn = set()
        """The summaries that were undone, or written only for `lcs handover`."""
        self.pins = set()
        self.unpinned = set()
        self.pins_changed_meanwhile = set()
        """A compaction that was under way when they changed may have them or not."""
        self._summaries_written = set()
        self._lines_read = 0
        self._is_in_a_request = False
        self._least_totals = Counter()
        self._most_totals = Counter()

    def forked(self):
        fork = Oracle(self.markers)
        fork.last = self.last
        fork.expected = self.expected
        fork.is_revised = self.is_revised or self.clear_is_pending
        fork.knows_every_compaction = False
        for name in ("may_be_cleared", "must_stay_cleared", "corrections", "withdrawn", "pins", "unpinned"):
            setattr(fork, name, getattr(self, name).copy())
        return fork

    def served(self, served):
        seen = served.seen
        require(seen.status in (0, 200), "The server refused a request", f"It was of the kind {seen.kind}.")
        counts = {total: getattr(seen, name) for total, name in TOTALS.items()}
        self._most_totals.update(counts)
        if not served.may_be_uncounted:
            self._least_totals.update(counts)
        if served.summary:
            self._summaries_written.add(served.summary)
        if seen.kind == "summary" and self.is_read_ahead and not self._is_in_a_request:  # which may bring new turns
            require(seen.fresh <= FEW_TOKENS_FOR_A_SUMMARY, "A summary does not use what was read ahead", seen.fresh)
        if seen.kind == "summary":
            self.is_read_ahead = False

    def read_the_log(self):
        """Take up what the log has told since the last look."""
        lines = commands.log(self.id)[self._lines_read :]
        self._lines_read += len(lines)
        if compactions := list(filter(commands.is_a_compaction, lines)):
            self._compacted(compactions)
        if any(map(commands.is_a_cut, lines)):
            self.expected = replace(self.expected, percent=None)
        if any(map(commands.is_a_cancellation, lines)):
            self.compaction_is_promised = False

    def _compacted(self, lines):
        self.compactions_told += 1
        self.is_revised = True
        self.is_read_ahead = False
        self.compaction_is_promised = False
        if self.clear_is_pending:  # it was under way when the user cleared
            return
        self.compactions.append(Compaction(self.expected, frozenset(self._summaries_written)))
        self._summaries_written = set()
        if len(lines) > 1:  # it is open how many of these one undo takes back
            self.lose_track_of_compactions()
        self.expected = Expected(
            unpinned=frozenset(self.unpinned - self.pins_changed_meanwhile),
            summaries=self.expected.summaries,
            percent=commands.percent_after(lines[-1]),
        )

    def lose_track_of_compactions(self):
        self.compactions = []
        self.knows_every_compaction = False

    def leave_the_branch(self):
        """Any compaction or clear may fall away with the turns that the agent no longer sends."""
        self.expected = Expected()
        self.must_stay_cleared = set()
        self.is_read_ahead = False
        self.lose_track_of_compactions()

    def pinned(self, pin):
        self.pins.add(pin)
        self._changed(pin)

    def took_off(self, pin):
        self.pins.remove(pin)
        self.unpinned.add(pin)
        self._changed(pin)

    def _changed(self, pin):
        self.pins_changed_meanwhile.add(pin)
        self.check_pins()

    def cleared(self, output):
        self.is_revised = self.clear_is_pending = self.knows_every_compaction = True
        self.is_read_ahead = False
        self.expected = Expected()
        self.compactions = []
        self._least_totals.clear()
        self._most_totals.clear()
        if commands.is_a_cancellation(output.text):
            self.compaction_is_promised = False

    def asked_to_compact(self, output, *, told_before):
        if output.refused:
            return
        if commands.is_a_promise(output.text):
            self.compaction_is_promised = True
            return
        require(self.compactions_told > told_before, "The log lacks the compaction that `lcs compact` tells of")
        if self.expected.percent is not None:
            self.expected = replace(self.expected, percent=commands.percent_after(output.text))

    def undid(self, output):
        if output.refused:
            return
        if commands.is_a_cancellation(output.text):
            self.compaction_is_promised = False
            return
        require(self.compactions or not self.knows_every_compaction, "An undo went past a clear or the start")
        undone = self.compactions.pop() if self.compactions else Compaction(Expected(), frozenset())
        self.withdrawn |= undone.summaries_written | self._as_corrected(undone.summaries_written)
        self.expected = replace(
            undone.before, unpinned=frozenset(self.unpinned), percent=commands.percent_after(output.text)
        )
        self.is_revised = True
        self.is_read_ahead = False

    def was_shown_the_summary(self, output):
        shown = frozenset() if output.refused else frozenset(markers_in(output.text, *SUMMARIES))
        require(not (shown and self.clear_is_pending), "`lcs summary` shows what a clear has removed")
        self.expected = replace(self.expected, in_view=self.expected.in_view | shown)

    def corrected(self, summary, correction):
        self.corrections[summary] = correction
        self.is_revised = True
        self.is_read_ahead = False
        in_view = self.expected.in_view | {correction}
        self.expected = replace(self.expected, in_view=in_view, summaries=frozenset([correction]))

    def was_given_a_handover(self, output):
        if not output.refused:
            pins = set(markers_in(output.text, "PIN"))
            require_none(self.pins - self.pins_changed_meanwhile - pins, "`lcs handover` lacks a pin")
            self.withdrawn |= self._summaries_written & set(markers_in(output.text, "SUMMARY"))

    def _as_corrected(self, markers):
        latest = set()
        for marker in markers:
            while marker in self.corrections:
                marker = self.corrections[marker]
            latest.add(marker)
        return latest

    def begin_request(self, prompt):
        self._is_in_a_request = True
        if self.clear_is_pending:
            self.clear_is_pending = False
            prompt.carries_out_a_clear = True
            self.leave_the_branch()
            self.knows_every_compaction = True
            may_go, self.must_stay_cleared = prompt.before_the_last_message()
            self.may_be_cleared |= may_go
        elif self._has_left_the_branch(prompt):
            summaries = self.expected.summaries if self._is_only_truncated(prompt) and not prompt.drops_a_reply else ()
            self.leave_the_branch()
            self.expected = Expected(summaries=frozenset(summaries))
        elif self.last and (prompt.model_and_tools, prompt.system) != (self.last.model_and_tools, self.last.system):
            self.expected = replace(self.expected, percent=None)
            self.is_read_ahead = False

    def queued(self, prompt):
        """The request has waited for other work, which knew nothing of it."""
        self.expected = replace(self.expected, percent=None)
        self.lose_track_of_compactions()
        if self._has_left_the_branch(prompt) or prompt.carries_out_a_clear:
            self.expected = Expected()

    def _has_left_the_branch(self, prompt):
        # What was done between two requests may rest on the reply between them.
        return bool(self.last) and (not prompt.continues(self.last) or (prompt.drops_a_reply and self.is_revised))

    def _is_only_truncated(self, prompt):
        """True if the agent has dropped only old turns, and still sends a call that the handover stands for."""
        if self.is_revised or self.last.history_markers[-1] not in prompt.history_markers:
            return False
        kept = set(markers_in(prompt.history, "PATH")) & set(self.last.history_markers)
        real_turns = [message for message in self.last.seen.messages if message["role"] == "assistant"]
        return bool(kept - set(markers_in(real_turns, "PATH")))

    def judge(self, prompt):
        if prompts.NO_SUMMARY in prompt.text:  # the request did not fit, no summary came, and the model is told so
            self.may_be_cleared |= set(prompt.history_markers) - prompt.in_view
        prompt.check(self.markers, self.may_be_cleared)
        self.check_pins()
        in_doubt = self.pins_changed_meanwhile if prompt.was_overtaken else set()
        require_none(self.pins - prompt.pins - in_doubt, "The model does not read a pin")
        require_none(prompt.pins - self.pins - in_doubt, "The model reads a pin that is not listed")
        if not prompt.was_overtaken:
            self._check_expectations(prompt)
        self._expect_what_follows(prompt)

    def _check_expectations(self, prompt):
        in_view, expected = prompt.in_view, self.expected
        require_none(in_view & self.corrections.keys(), "A summary is back although it was corrected")
        require_none(in_view & self.withdrawn, "A summary is in view although it was undone or not for the prompt")
        require_none(self.markers.with_sources(in_view) & self.must_stay_cleared, "What was cleared is back")
        require(not self.compaction_is_promised, "A promised compaction was neither made nor told as cancelled")

        missing = self._as_corrected(expected.in_view) - in_view
        require_none(missing, "A text has left the view, and lcs tells of no compaction")
        require_none(
            expected.unpinned & set(markers_in(prompt.handover, "PIN")), "A new handover has a text that was unpinned"
        )
        require_none(set(markers_in(in_view, "PIN")) - self.pins - self.unpinned, "A pin is another conversation's")
        lost = self._as_corrected(expected.summaries) - self.markers.with_sources(in_view)
        require_none(lost, "A summary or its correction is lost")
        if self.last and prompt.continues(self.last) and prompt.model_and_tools == self.last.model_and_tools:
            self._check_the_size(prompt)
            self._check_the_cache(prompt)
        self._check_the_summary(prompt)

    def _check_the_size(self, prompt):
        if self.expected.percent is None:
            return
        stated = self.expected.percent * WINDOW / 100
        # The template drops reasoning at the next message, and lcs cannot know whether one comes.
        reasoning = sum(tokens_in(message.get("reasoning_content", "")) for message in prompt.history[-12:])
        tolerance = SIZE_TOLERANCE + reasoning
        holds = -tolerance <= prompt.seen.prompt - stated <= tolerance + prompt.tokens_added_since(self.last)
        require(holds, "A stated size is false", f"lcs said {stated:.0f} tokens, and {prompt.seen.prompt} came.")

    def _check_the_cache(self, prompt):
        has_a_reply = any(message["role"] == "assistant" for message in prompt.history)
        old, new = self.last.text, prompt.text
        if prompt.pins != self.last.pins and len(prompt.history) == len(self.last.history):
            old = old[: max(old.rfind("<user>"), old.rfind("<tool>"))]  # a message that is sent again gets the note
        if not self.is_revised and has_a_reply and not new.startswith(old):
            at = next(at for at in range(len(old)) if old[at] != new[at : at + 1])
            detail = f"{old[at : at + 60]!r} became {new[at : at + 60]!r}"
            raise Fault("The prompt has changed, and lcs tells of no reason", detail)
        if not self.is_revised and has_a_reply:
            require(prompt.seen.body["tools"] == self.last.seen.body["tools"], "The tools have changed for no reason")
        if self.is_read_ahead:
            fresh = sum(seen.fresh for seen in prompt.waited_for)
            # The answer, which comes first, was read ahead.
            new = sum(tokens_in(message["content"] or "") for message in prompt.history[len(self.last.history) + 1 :])
            new += tokens_in(prompt.note_on_pins) if prompt.pins != self.last.pins else 0
            is_one_message = len(prompt.history) == len(self.last.history) + 2
            require(fresh <= new + FEW_TOKENS or not is_one_message, "A message waits in spite of idle work", fresh)

    def _check_the_summary(self, prompt):
        output = commands.run("summary", self.id)
        shown = set() if output.refused else set(markers_in(output.text, *SUMMARIES))
        require_none(shown ^ set(markers_in(prompt.in_view, *SUMMARIES)), "`lcs summary` is not what the model got")

    def _expect_what_follows(self, prompt):
        self.last = prompt
        self._is_in_a_request = False
        self.is_read_ahead = False
        if prompt.was_overtaken:
            self.expected = Expected(summaries=self.expected.summaries)
            self.lose_track_of_compactions()
            return
        # Reasoning is left out, since a template may drop it. Pins have a check of their own.
        in_view = frozenset(prompt.in_view - set(markers_in(prompt.in_view, "THOUGHT", "PIN")))
        self.expected = Expected(in_view, summaries=frozenset(markers_in(in_view, *SUMMARIES)))
        self.is_revised = False
        self._summaries_written = set()

    def check_pins(self):
        listed = set(markers_in(commands.run("pin", "--conversation", self.id).text, "PIN"))
        require_none(self.pins - listed, "A pin is no longer listed")
        require_none(listed - self.pins, "A pin is listed that should not be")

    def check_totals(self, row):
        for total in TOTALS:
            least, most, told = self._least_totals[total], self._most_totals[total], row[total] or 0
            require(least <= told <= most, "A total is not the server's", f"{total}: {told}, not {least} to {most}")
