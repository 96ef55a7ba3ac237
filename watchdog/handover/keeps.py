"""Lists what a handover could keep of the turns that it hides, in their order, and what each thing is worth."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from .. import prompts
from ..history.cuts import SHORTEST_TEXT, both_ends, halving, without_pastes
from ..history.history import History
from ..history.steps import Step, steps_of
from ..messages import byte_length, first_bytes, last_bytes
from ..transcript.calls import label, one_line
from ..transcript.clock import without_times
from ..transcript.parts import Part
from ..transcript.tasks import answers_in, start_of_the_task_in_hand
from .budget import Form, Keep, Rank
from .unfinished import is_open, plan_of, still_running


class _Detail(NamedTuple):
    """How much one form of a list of calls shows."""

    rank: Rank
    most_files: int
    """The limit holds for each use, such as "read"."""
    most_lines: int


RECENT_ANSWERS = 3
MOST_TURNS_IN_A_MESSAGE = 4
# In bytes.
GIST = 600
QUESTION = 240
LONGEST_PLAN = 3000
LONGEST_TYPED = 6000
LONGEST_PATH = 300

# The forms of the calls of the task in hand, smallest first.
STEPS_IN_HAND = (
    _Detail(Rank.GIST, most_files=12, most_lines=1),
    _Detail(Rank.STEPS, most_files=100, most_lines=12),
    _Detail(Rank.OLD, most_files=100, most_lines=60),
)
FILES_OF_A_FOLDED_TASK = 6
SHORTEST_SHARED_FOLDER = 20


def essential(what: str, heading: str, text: str, least: Rank = Rank.ESSENTIAL) -> Keep:
    """Make a keep that is shortened only on the last rungs, and then no more than it must be."""
    sizes = [size for size in reversed(list(halving(min(byte_length(text), 2**20)))) if size < byte_length(text)]
    shorter = [f"{heading}{prompts.SHORTENED}\n{both_ends(text, size)}" for size in sizes]
    whole = f"{heading}\n{text}"
    smallest, *larger = [*(form for form in shorter if len(form) < len(whole)), whole]
    return Keep(what, (Form(least, smallest), *(Form(Rank.ESSENTIAL, form) for form in larger)))


def _keep(what: str, heading: str, whole: str, *forms: tuple[Rank, str]) -> Keep:
    written = [Form(rank, f"{heading}{'' if text == whole else prompts.SHORTENED}\n{text}") for rank, text in forms]
    return Keep(what, tuple(written))


class HiddenTurns:
    """The turns behind a handover, as things that it could keep."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._transcript = history.transcript
        self._steps = list(steps_of(history, history.origin, history.start))
        self._in_hand = start_of_the_task_in_hand(self._transcript)
        self._answers = answers_in(self._transcript)
        self._recent = self._answers[-RECENT_ANSWERS - 1] + 1 if len(self._answers) > RECENT_ANSWERS else 0
        """The index at which the last three tasks begin."""
        self._latest = self._transcript.latest_words()
        spoken = (at for at in range(history.origin, history.start) if self._transcript.text_of("words", at))
        self._first = next(spoken, None)

    def in_order(self, begin: int) -> Iterator[Keep]:
        """Yield the keeps from the index `begin` on. Rules that came before it are not repeated."""
        steps_at: dict[int, list[Step]] = {}
        for step in self._steps:
            steps_at.setdefault(step.at, []).append(step)
        answers = set(self._answers)
        rules_seen: set[str] = set()
        steps: list[Step] = []
        for at in range(self._history.origin, self._history.start):
            parts = [part for part in self._transcript.parts(at) if part.kind != "rules" or _is_new(part, rules_seen)]
            if at < begin:
                continue
            steps += [step for step in steps_at.get(at, []) if step.role not in ("plan", "task", "proposal", "answer")]
            said = list(self._said_at(at, parts, is_answer=at in answers))
            if said and steps:
                yield self._of_steps(steps)
                steps = []
            yield from said
            yield from (_of_rules(part) for part in parts if part.kind == "rules")
        if steps:
            yield self._of_steps(steps)

    def unfinished(self) -> Iterator[Keep]:
        """Yield the plan if it has open entries, and the commands that are still running."""
        plan = plan_of(self._steps)
        if any(map(is_open, plan)):
            lines = plan if byte_length("\n".join(plan)) <= GIST else list(filter(is_open, plan))
            text = both_ends("\n".join(lines), LONGEST_PLAN)
            yield _keep("plan", prompts.PLAN, text, (Rank.GIST, both_ends(text, GIST)), (Rank.RECENT, text))
        if running := still_running(self._steps, self._history):
            yield essential("running command", prompts.RUNNING, "\n".join(running[-FILES_OF_A_FOLDED_TASK:]))

    def _said_at(self, at: int, parts: list[Part], *, is_answer: bool) -> Iterator[Keep]:
        """Yield what the user and the model said to each other in the message at this index."""
        message = self._transcript.messages[at]
        following = self._transcript.after(self._transcript.place(at).mark)
        if words := "\n".join(part.text for part in parts if part.kind == "words"):
            yield self._of_words(at, words)
        elif message.role == "user" and message.media and not parts:
            yield self._of_words(at, "")
        elif self._transcript.kind(at) == "handover":
            text = _turns_in_an_echoed_handover(message.text)
            forms = [Form(Rank.RECENT, both_ends(text, size)) for size in halving(byte_length(text))]
            yield Keep("handover", tuple(reversed(forms)))
        elif message.role == "assistant":
            reply = "\n".join(self._transcript.text_of("words", later) for later in following).strip()
            text = message.text.rpartition("</think>")[2].strip()
            if text and (is_answer or (reply and message.calls)):
                yield self._of_answer(at, prompts.ANSWER, text, reply)
            for call in message.calls:
                if self._transcript.profile.tool(call.name).role in ("proposal", "answer"):
                    texts = [value for value in call.parsed().values() if isinstance(value, str)]
                    yield self._of_answer(at, prompts.PROPOSAL, max(texts, key=len, default=""), reply)

    def _of_words(self, at: int, text: str) -> Keep:
        transcript = self._transcript
        heading = prompts.USER + (prompts.LATEST if at == self._latest else "")
        if (call := transcript.call_of(at)) and transcript.kind(at) == "words":
            if transcript.profile.tool(call.name).role == "question":
                heading += prompts.ANSWERING.format(question=one_line(call.arguments, 200))
            else:
                heading += prompts.REFUSING.format(call=label(call, transcript.profile, 60))
        if transcript.messages[at].media:
            heading += prompts.ATTACHMENT
        # Words in a row, with no reply between them, are one message to the user.
        is_with_the_latest = (
            self._latest is not None and transcript.place(at).mark == transcript.place(self._latest).mark
        )
        if is_with_the_latest and (self._latest or 0) - at < MOST_TURNS_IN_A_MESSAGE:
            return essential("message", heading, text, Rank.ALWAYS if at == self._latest else Rank.ESSENTIAL)
        typed = both_ends(without_pastes(text), LONGEST_TYPED)
        if at >= self._in_hand or at == self._first:
            ranks = Rank.GIST, Rank.RECENT, Rank.STEPS
        else:
            ranks = Rank.GIST if at >= self._recent else Rank.WORDS, Rank.WORDS, Rank.BULK
        return _keep("message", heading, text, *zip(ranks, [both_ends(typed, SHORTEST_TEXT), typed, text], strict=True))

    def _of_answer(self, at: int, heading: str, text: str, reply: str) -> Keep:
        """Make a keep of an answer. `reply` is what the user then said: a short "yes" needs its question kept."""
        if at >= self._recent:
            return _keep("answer", heading, text, (Rank.GIST, both_ends(text, GIST)), (Rank.RECENT, text))
        end = text if byte_length(text) <= QUESTION else "…" + last_bytes(text, QUESTION)
        question = Rank.WORDS if len(reply) < QUESTION // 4 else Rank.OLD, end
        return _keep("answer", heading, text, question, (Rank.OLD, both_ends(text, GIST)), (Rank.BULK, text))

    def _of_steps(self, steps: list[Step]) -> Keep:
        heading = prompts.STEPS.format(count=len(steps))
        if steps[-1].at < self._in_hand:
            acts = [step for step in steps if step.role in ("shell", "wait", "edit") and not step.only_read]
            last = [prompts.LAST_STEP.format(line=step.line()) for step in acts[-1:]]
            text = "\n".join([heading, *_files(steps, FILES_OF_A_FOLDED_TASK), *last])
            return Keep("list of calls", (Form(Rank.STEPS if steps[-1].at >= self._recent else Rank.OLD, text),))
        lines = [step.line() for step in steps[-STEPS_IN_HAND[-1].most_lines * 4 :] if not step.only_read]
        forms = []
        for rank, most_files, most_lines in STEPS_IN_HAND:
            left_out = [prompts.EARLIER_CALLS] if len(lines) > most_lines else []
            shown = [f"- {line}" for line in lines[-most_lines:]]
            forms.append(Form(rank, "\n".join([heading, *_files(steps, most_files), *left_out, *shown])))
        return Keep("list of calls", tuple(forms))


def _is_new(rules: Part, seen: set[str]) -> bool:
    """True if these rules are not in `seen`, to which they are then added."""
    text = without_times(rules.text)
    is_new = text not in seen
    seen.add(text)
    return is_new


def _of_rules(part: Part) -> Keep:
    """Make a keep of some rules. A skill can be loaded again, so its name ranks above the start of other rules."""
    if part.name:
        heading = prompts.SKILL.format(name=one_line(part.name, 60))
        name = f"the skill {one_line(part.name, 60)}"
    else:
        heading = prompts.RULES
        name = f'rules that begin "{one_line(part.text, 60)}"'
    named = Form(Rank.GIST if part.name else Rank.STEPS, prompts.RULES_LEFT_OUT.format(what=name))
    whole = Form(Rank.RULES, f"{heading}\n{part.text}")
    return Keep("set of rules", (named, whole) if len(named.text) < len(whole.text) else (whole,))


def _files(steps: list[Step], most: int) -> list[str]:
    """Return a line for each use, with its newest `most` files. A file that was "read" is not also "partly read"."""
    uses = dict.fromkeys((file.path, file.use) for step in steps for file in step.files)
    better = {"partly read": "read", "perhaps changed": "changed"}
    lines = []
    for use, title in prompts.FILES.items():
        paths = [path for path, its_use in uses if its_use == use and (path, better.get(use)) not in uses]
        earlier = [prompts.MORE_FILES.format(count=len(paths) - most)] if len(paths) > most else []
        folder = _shared_folder(paths[-most:])
        names = [
            first_bytes(path.removeprefix(f"{folder}/") if folder else path, LONGEST_PATH) for path in paths[-most:]
        ]
        if names:
            where = prompts.IN_FOLDER.format(folder=first_bytes(folder, LONGEST_PATH)) if folder else ""
            lines.append(f"{title}: {', '.join([*earlier, *names])}{where}")
    return lines


def _shared_folder(paths: list[str]) -> str:
    """Return the folder that holds all the paths, or nothing if naming it once would save no room."""
    is_comparable = len(paths) > 1 and len({posixpath.isabs(path) for path in paths}) == 1
    folder = posixpath.commonpath([posixpath.dirname(path) for path in paths]) if is_comparable else ""
    return folder if len(folder) >= SHORTEST_SHARED_FOLDER else ""


def _turns_in_an_echoed_handover(text: str) -> str:
    """Its frame and its pins are left out, since the new handover has those that hold now."""
    body = text.removeprefix(prompts.COMPACTED).rpartition(prompts.RESUME)[0] or text
    turns, _, end = body.partition(f"\n\n{prompts.PINNED}")
    unfinished = [end.index(heading) for heading in (prompts.PLAN, prompts.RUNNING) if heading in end]
    return f"{turns}\n\n{end[min(unfinished, default=len(end)) :]}".strip()
