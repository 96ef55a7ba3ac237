"""Lists what a handover could keep of the turns that it hides, in their order, and what each thing is worth."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .. import prompts
from ..history.cuts import SHORTEST_TEXT, both_ends, halving, without_pastes
from ..history.history import History
from ..history.steps import Step, steps_of
from ..messages import Message, byte_length, last_bytes, memoised, split_off_the_thought
from ..profiles.profile import compiled
from ..transcript.calls import label, one_line
from ..transcript.clock import without_times
from ..transcript.parts import Part
from ..transcript.tasks import answers_in, start_of_the_task_in_hand, start_of_what_may_go_on
from .budget import SEPARATOR, Form, Keep, Rank, essential, ranked
from .call_lists import calls_of_a_finished_task, calls_of_the_task_in_hand

DIALOGUE = ("message", "answer", "earlier record")
"""The keeps that hold what the user and the model said to each other."""
RECENT_ANSWERS = 3
MOST_TURNS_IN_A_MESSAGE = 4
MOST_SUMMARISED_REMARKS = 10
# In bytes.
GIST = 600
QUESTION = 240
LONGEST_TYPED = 6000

_STANDING_RULE = re.compile(r"(?:^|[.!?:;,] |\b(?:and|but|please) )(?:never|always|from now on)\b", re.I | re.M)
_QUESTION_MARKS = "?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}"
_SAID_ELSEWHERE = ("plan", "task", "proposal", "answer", "question")


class HiddenTurns:
    """The turns behind a handover, as things that it could keep.

    What was said after the summary's place is essential, since no summary stands for it.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._transcript = history.transcript
        self._summarised = history.summarised
        self._in_hand = start_of_the_task_in_hand(self._transcript)
        answers = answers_in(self._transcript)
        self._answers = set(answers)
        self._recent = answers[-RECENT_ANSWERS - 1] + 1 if len(answers) > RECENT_ANSWERS else 0
        """The index at which the last three tasks begin."""
        self._latest = self._transcript.latest_words()
        spoken = (at for at in range(history.origin, history.start) if self._transcript.text_of("words", at))
        self._first = next(spoken, None)

    def in_order(self, begin: int, *, with_the_summary: bool = True) -> Iterator[Keep]:
        """Yield the keeps from the index `begin` on. Rules that came before it are not repeated."""
        history = self._history
        rules_seen: set[str] = set()
        for at in range(history.origin, begin):
            self._new_parts(at, rules_seen)
        begin = max(begin, history.origin)
        if with_the_summary and history.summary:
            yield from self._between(begin, self._summarised, rules_seen)
            yield essential("summary", prompts.SUMMARY, history.summary)
            begin = self._summarised
        yield from self._between(begin, history.start, rules_seen)

    def _between(self, begin: int, end: int, rules_seen: set[str]) -> Iterator[Keep]:
        steps_at: dict[int, list[Step]] = {}
        for step in steps_of(self._history, begin, end):
            if step.role not in _SAID_ELSEWHERE:
                steps_at.setdefault(step.at, []).append(step)
        steps: list[Step] = []
        remarks: list[int] = []
        messages = self._transcript.messages
        first_remark = min(self._summarised, start_of_what_may_go_on(self._transcript))
        # Each batch of a summary lists the same turns again. Rules depend on what came before, so they are not cached.
        known: dict[int, list[Keep]] = memoised(self._transcript.memo, (HiddenTurns, self._first), dict)
        for at in range(begin, end):
            steps += steps_at.get(at, ())
            said = known.get(at) if at < self._summarised else None
            rules = []
            if said is None:
                parts = self._new_parts(at, rules_seen)
                said = list(self._said_at(at, parts))
                is_in_use = at >= self._in_hand and self._transcript.is_loaded(at)
                rules = [
                    _of_rules(part, Rank.GIST if is_in_use else Rank.RULES) for part in parts if part.kind == "rules"
                ]
                if at < self._summarised and all(part.kind != "rules" for part in self._transcript.parts(at)):
                    known[at] = said
            if said and (steps or remarks):
                yield from self._of_remarks(remarks)
                yield from self._of_steps(steps)
                steps = []
                remarks = []
            message = messages[at]
            if message.role == "assistant" and message.text and not said and at >= first_remark:
                remarks.append(at)
            yield from said
            yield from rules
        yield from self._of_remarks(remarks)
        yield from self._of_steps(steps)

    def _new_parts(self, at: int, rules_seen: set[str]) -> list[Part]:
        """Return the message's parts without the rules that are in `rules_seen`, and add its rules to those."""
        new = []
        for part in self._transcript.parts(at):
            if part.kind != "rules":
                new.append(part)
            elif without_times(part.text) not in rules_seen:
                rules_seen.add(without_times(part.text))
                new.append(part)
        return new

    def _said_at(self, at: int, parts: list[Part]) -> Iterator[Keep]:
        """Yield what the user and the model said to each other in the message at this index."""
        message = self._transcript.messages[at]
        for part in parts:
            if part.kind == "handover":
                yield self._of_an_earlier_record(at, part.text)
        if words := "\n".join(part.text for part in parts if part.kind == "words"):
            yield self._of_words(at, words)
        elif message.role == "user" and message.media and not parts:
            yield self._of_words(at, "")
        elif message.role == "assistant" and self._transcript.kind(at) != "handover":
            following = self._transcript.after(self._transcript.place(at).mark)
            response = "\n".join(self._transcript.text_of("words", later) for later in following).strip()
            text = split_off_the_thought(message.text).said.strip()
            if text and (at in self._answers or (response and message.calls)):
                yield self._of_answer(at, prompts.ANSWER if at in self._answers else prompts.REMARK, text, response)
            for call in message.calls:
                role = self._transcript.profile.tool(call.name).role
                if role in ("proposal", "answer"):
                    texts = [value for value in call.parsed().values() if isinstance(value, str)]
                    heading = prompts.ANSWER if role == "answer" else prompts.PROPOSAL
                    yield self._of_answer(at, heading, max(texts, key=len, default=""), response)

    def _of_words(self, at: int, text: str) -> Keep:
        heading = self._heading_of_words(at)
        if at == self._latest:
            return essential("message", heading, text, least=Rank.ALWAYS)
        if at >= self._summarised or self._is_part_of_the_latest(at):
            return essential("message", heading, text)
        typed = both_ends(without_pastes(text), LONGEST_TYPED)
        gist = both_ends(typed, SHORTEST_TEXT)
        if at >= self._in_hand or at == self._first or _STANDING_RULE.search(typed):
            forms = [Form(Rank.GIST, gist), Form(Rank.RECENT, typed), Form(Rank.STEPS, text)]
        elif at >= self._recent:
            forms = [Form(Rank.GIST, gist), Form(Rank.WORDS, typed), Form(Rank.STEPS, text)]
        else:
            rank = Rank.STATEMENTS if self._is_a_statement(at, typed) else Rank.WORDS
            forms = [Form(rank, gist), Form(Rank.WORDS, typed), Form(Rank.BULK, text)]
        return ranked("message", heading, forms)

    def _is_a_statement(self, at: int, text: str) -> bool:
        """Return whether the message asked nothing, and the model answered it without a call."""
        reply = self._transcript.after(self._transcript.place(at).mark).stop
        return reply in self._answers and not any(mark in text for mark in _QUESTION_MARKS)

    def _heading_of_words(self, at: int) -> str:
        transcript = self._transcript
        heading = prompts.USER
        if (call := transcript.call_of(at)) and transcript.kind(at) == "words":
            if transcript.profile.tool(call.name).role == "question":
                heading += prompts.ANSWERING.format(question=one_line(call.arguments, 200))
            elif compiled(transcript.profile.refused).match(transcript.messages[at].text):
                heading += prompts.REFUSING.format(call=label(call, transcript.profile, 60))
        return heading + prompts.ATTACHMENT if transcript.messages[at].media else heading

    def _is_part_of_the_latest(self, at: int) -> bool:
        """Return whether no reply lies between these words and the latest. To the user, they are one message."""
        if self._latest is None or self._latest - at >= MOST_TURNS_IN_A_MESSAGE:
            return False
        return self._transcript.place(at).mark == self._transcript.place(self._latest).mark

    def _of_answer(self, at: int, heading: str, text: str, response: str) -> Keep:
        """Return the keep of an answer. `response` is what the user then said: a mere "yes" needs the question."""
        if at >= self._summarised:
            return essential("answer", heading, text)
        gist = both_ends(text, GIST)
        if at >= self._recent:
            return ranked("answer", heading, [Form(Rank.GIST, gist), Form(Rank.RECENT, text)])
        question = Form(Rank.WORDS if len(response) < QUESTION // 4 else Rank.OLD, "…" + last_bytes(text, QUESTION))
        return ranked("answer", heading, [question, Form(Rank.OLD, gist), Form(Rank.BULK, text)])

    def _of_an_earlier_record(self, at: int, text: str) -> Keep:
        """Return the keep of a handover of ours that the agent sends back, or of the agent's own summary."""
        if text.startswith(prompts.COMPACTED_BEGINS):
            heading = prompts.EARLIER_RECORD
            text = _record_in_a_handover(text)
        else:
            heading = prompts.AGENTS_SUMMARY
        if at >= self._summarised:
            return essential("earlier record", heading, text)
        sizes = sorted(halving(byte_length(text)))
        forms = [Form(Rank.RECENT, both_ends(text, size)) for size in sizes]
        return ranked("earlier record", heading, [*forms, Form(Rank.RECENT, text)])

    def _of_remarks(self, replies: list[int]) -> Iterator[Keep]:
        """Yield what the model wrote beside its calls in these replies, such as a cause or a plan."""
        if replies and replies[-1] < self._summarised:
            replies = replies[-MOST_SUMMARISED_REMARKS:]
        said = [self._remark_in(self._transcript.messages[at]) for at in replies]
        if not (text := SEPARATOR.join(dict.fromkeys(filter(None, said)))):
            return
        if replies[-1] >= self._summarised:
            yield essential("remark", prompts.REMARKS, text)
        else:
            forms = [Form(Rank.STEPS, both_ends(text, 2 * GIST)), Form(Rank.OLD, both_ends(text, 6 * GIST))]
            yield replace(ranked("remark", prompts.REMARKS, forms), is_optional=True)

    def _remark_in(self, reply: Message) -> str:
        said = split_off_the_thought(reply.text).said
        action = None if self._transcript.has_tools else compiled(self._transcript.profile.action).search(said)
        return said[: action.start() if action else None].strip()

    def _of_steps(self, steps: list[Step]) -> Iterator[Keep]:
        if steps and steps[-1].at >= self._in_hand:
            yield calls_of_the_task_in_hand(steps)
        elif steps:
            is_recent = steps[-1].at >= self._recent
            is_summarised = steps[-1].at < self._summarised
            key = (calls_of_a_finished_task, steps[0].at, steps[-1].at, len(steps), is_summarised)
            yield memoised(
                self._history.memo,
                key,
                lambda: calls_of_a_finished_task(steps, is_recent=is_recent, is_summarised=is_summarised),
            )


def _of_rules(part: Part, rank: Rank) -> Keep:
    """Return the keep of some rules. A skill can be loaded again, so its name ranks above the start of other rules."""
    if part.name:
        name = one_line(part.name, 60)
        named = Form(Rank.GIST, prompts.SKILL_LEFT_OUT.format(name=name))
        whole = Form(rank, f"{prompts.SKILL.format(name=name)}\n{part.text}")
    else:
        named = Form(Rank.STEPS, prompts.RULES_LEFT_OUT.format(start=one_line(part.text, 60)))
        whole = Form(rank, f"{prompts.RULES}\n{part.text}")
    return Keep("skill" if part.name else "set of rules", (named, whole))


def _record_in_a_handover(text: str) -> str:
    """Return a handover's text without its frame and its pins. The new handover has those that hold now."""
    record, _, end = text.partition(SEPARATOR)[2].partition(prompts.END_OF_THE_RECORD)
    headings = (prompts.CHECKS, prompts.PLAN, prompts.OLDER_PLAN, prompts.RUNNING)
    still_to_do = [section for section in end.split(SEPARATOR) if section.startswith(headings)]
    record = record.removeprefix(f"{prompts.EARLIER_RECORD}\n").partition(SEPARATOR + prompts.PINNED)[0]
    return SEPARATOR.join([record.strip(), *still_to_do])
