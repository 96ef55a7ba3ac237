"""Writes the one user message that stands for a compacted history. Code writes all of it but the summary."""

from dataclasses import dataclass, replace
from itertools import groupby

from .calls import one_line
from .clock import without_times
from .cuts import both_ends
from .history import Handover, History
from .messages import byte_length, digest, first_bytes
from .parts import Part
from .prompts import COMPACTED, LATEST, NO_SUMMARY, PINNED, RECALL_HINT, RESUME
from .shell import Use
from .steps import Step, steps_of
from .transcript import Place
from .unfinished import is_open, plan_of, still_running
from .window import Window

SHORTEST_QUOTE = 160
QUOTE_MARKUP = 16
UNLIMITED = 2**40
FEWEST_READS_TO_SUM_UP = 4
MOST_TURNS_IN_A_MESSAGE = 4


@dataclass(frozen=True)
class Brief:
    """What a handover is written with, besides the history. Sizes are in bytes."""

    budget: int
    """For the user's earlier messages, and again for the rules. The plan, steps and files get a share of it each."""
    pins: tuple[str, ...] = ()
    can_recall: bool = False
    longest_summary: int = UNLIMITED
    longest_message: int = UNLIMITED
    """For what is otherwise kept whole: the latest message and each pin."""

    @staticmethod
    def usual_budget(window: Window) -> int:
        """An eighth of the window, at three bytes a token."""
        return window.tokens * 3 // 8


def handed_over(history: History, start: int, summary: str, brief: Brief, anchor: str) -> History:
    """The history with all before the index `start` behind a handover."""
    place = history.transcript.place(start) if start < len(history.messages) else _end_of(history)
    origin = history.handover.origin if history.handover else None
    return _written(history.with_handover(Handover(anchor, place, origin, summary, "", "")), brief)


def rewritten(history: History, brief: Brief) -> History:
    """The same handover, written again from the request as it is now."""
    if history.handover and history.handover.is_clear:
        text = both_ends(history.handover.text, brief.longest_message)
        return replace(history, handover=replace(history.handover, text=text))
    return _written(history, brief)


def without_a_new_summary(history: History) -> str:
    """What stands in the summary's place if none can be had: the previous one, and a sentence that says so."""
    return f"{history.summary.removesuffix(NO_SUMMARY).strip()}\n{NO_SUMMARY}".strip()


def is_outdated(history: History) -> bool:
    """Whether the words or the rules behind the handover have changed since it was written."""
    handover = history.handover
    if handover is None or not handover.summary or handover.basis == basis_of(history):
        return False
    is_echoed = any(message.text.strip() == handover.text for message in history.messages[: history.start])
    return not is_echoed


def pinned(brief: Brief) -> list[str]:
    return [f"{PINNED}\n{both_ends(pin, brief.longest_message)}" for pin in brief.pins]


def has_pins(history: History, brief: Brief) -> bool:
    """Whether the handover has these pins, and no others."""
    text = history.handover.text if history.handover else ""
    return text.count(PINNED) == len(brief.pins) and all(section in text for section in pinned(brief))


def basis_of(history: History) -> str:
    parts = [part for _, part in _hidden_parts(history) if part.kind in ("words", "rules")]
    return digest(*sorted({part.text if part.kind == "words" else without_times(part.text) for part in parts}))


def _end_of(history: History) -> Place:
    last = history.transcript.place(len(history.messages) - 1)
    return last._replace(offset=last.offset + 1)


def _written(history: History, brief: Brief) -> History:
    assert history.handover
    steps = list(steps_of(history, history.origin, history.start))
    anchor_reply = history.transcript.after(history.handover.anchor).start
    sections = [
        COMPACTED,
        *[both_ends(part.text, brief.longest_message) for _, part in _hidden_parts(history) if part.kind == "handover"],
        *_rules(history, brief.budget),
        *_words(history, brief),
        *pinned(brief),
        *_steps(steps, brief.budget * 2 // 3),
        *_files([*steps, *steps_of(history, history.start, anchor_reply)], brief.budget // 2),
        f"# Summary\n{both_ends(history.summary, brief.longest_summary)}",
        *_plan(history, brief.budget // 2),
        f"{RESUME} {RECALL_HINT}" if brief.can_recall else RESUME,
    ]
    handover = replace(history.handover, text="\n\n".join(sections), basis=basis_of(history))
    return replace(history, handover=handover)


def _hidden_parts(history: History) -> list[tuple[int, Part]]:
    return [(at, part) for at in range(history.origin, history.start) for part in history.transcript.parts(at)]


def _newest_that_fit(sizes: list[int], room: int) -> int:
    """How many of the last sizes fit in the room."""
    for count, size in enumerate(reversed(sizes)):
        room -= size
        if room < 0:
            return count
    return len(sizes)


def _fair_share(sizes: list[int], room: int) -> int:
    """The cap that brings `sizes` within `room` by shortening only the longest."""
    for position, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - position)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def _left_out(count: int, things: str) -> list[str]:
    return [f"[{count} older {things} were left out to save room.]"] if count else []


def _words(history: History, brief: Brief) -> list[str]:
    """The user's messages, each once. The latest stays whole, and the first unless it is very long."""
    transcript = history.transcript
    newest_of_each = {part.text: at for at, part in _hidden_parts(history) if part.kind == "words"}
    spoken = {at: text for text, at in newest_of_each.items()}
    if not spoken:
        return []
    latest = transcript.latest_words()
    # Words in a row, with no reply between them, are one message to the user.
    together = transcript.after(transcript.place(latest).mark) if latest is not None else range(0)
    whole = [at for at in sorted(spoken) if at in together][-MOST_TURNS_IN_A_MESSAGE:]
    caps = dict.fromkeys(whole, brief.longest_message)
    first = min(spoken)
    if first not in caps:
        is_a_paste = byte_length(spoken[first]) > brief.budget * 2
        caps[first] = max(brief.budget // 2, SHORTEST_QUOTE) if is_a_paste else UNLIMITED

    others = [at for at in sorted(spoken) if at not in caps]
    sizes = [byte_length(spoken[at]) for at in others]
    count = _newest_that_fit([min(size, SHORTEST_QUOTE) + QUOTE_MARKUP for size in sizes], brief.budget)
    left_out = len(others) - count
    share = max(_fair_share(sizes[left_out:], brief.budget), SHORTEST_QUOTE)
    caps |= dict.fromkeys(others[left_out:], share)

    sections = _left_out(left_out, "messages")
    for at in sorted(caps):
        text = both_ends(spoken[at], caps[at])
        heading = LATEST if at == latest else "User"
        if call := transcript.call_of(at):
            heading += f", answering {one_line(call.arguments, 200)}"
        if text != spoken[at]:
            heading += " [shortened to save room]"
        if transcript.messages[at].media:
            heading += " [had an attachment]"
        sections.append(f"# {heading}\n{text}")
    return sections


def _rules(history: History, budget: int) -> list[str]:
    """Each once, in order. Those that do not fit are named; the oldest stay longest, as they hold for the whole run."""
    rules = {without_times(part.text): part for _, part in _hidden_parts(history) if part.kind == "rules"}
    sections, named = [], []
    for part in rules.values():
        if byte_length(part.text) + QUOTE_MARKUP <= budget:
            budget -= byte_length(part.text) + QUOTE_MARKUP
            heading = f"Rules of the skill {part.name}" if part.name else "Rules"
            sections.append(f"# {heading}\n{part.text}")
        else:
            named.append(f"- the skill {one_line(part.name, 60)}" if part.name else f"- {one_line(part.text, 60)}")
    if named:
        named.sort(key=lambda line: line.startswith("- the skill"))  # they can be loaded again, so they stay
        sections.append("\n".join(["# Rules that are too long to repeat", *named[-8:]]))
    return sections


def _plan(history: History, budget: int) -> list[str]:
    steps = list(steps_of(history, history.origin, len(history.messages)))
    lines, running = plan_of(steps), still_running(steps, history)
    if byte_length("\n".join(lines)) > budget:
        lines = list(filter(is_open, lines))
    sections = ["# Plan\n" + both_ends("\n".join(lines), max(budget, 4 * SHORTEST_QUOTE))] if lines else []
    return sections + (["\n".join(["# Commands that were still running when last seen", *running])] if running else [])


def _steps(steps: list[Step], budget: int) -> list[str]:
    lines = []
    worth_a_line = [step for step in steps if step.role not in ("plan", "task")]
    for only_read, group in groupby(worth_a_line, lambda step: step.only_read):
        run = list(group)
        if only_read and len(run) >= FEWEST_READS_TO_SUM_UP:
            lines.append(f"- {len(run)} reads of files, which are listed below")
        else:
            lines += [f"- {step.line()}" for step in run]
    left_out = len(lines) - _newest_that_fit([byte_length(line) + 1 for line in lines], budget)
    return ["\n".join(["# Steps already taken", *_left_out(left_out, "steps"), *lines[left_out:]])] if lines else []


def _files(steps: list[Step], budget: int) -> list[str]:
    uses = dict.fromkeys(file[:2] for step in steps for file in step.files)
    listed = [(first_bytes(path, 300), use) for path, use in uses if use != "partly read" or (path, "read") not in uses]
    listed.sort(key=lambda entry: entry[1] == "changed")  # changed files are the last to go
    left_out = len(listed) - _newest_that_fit([byte_length(path) + 1 for path, _ in listed], budget)
    paths: dict[Use, list[str]] = {"read": [], "partly read": [], "changed": [], "perhaps changed": []}
    for path, use in listed[left_out:]:
        paths[use].append(path)
    sections = ["\n".join([f"# Files {use}", *names]) for use, names in paths.items() if names]
    return sections + _left_out(left_out, "files")
