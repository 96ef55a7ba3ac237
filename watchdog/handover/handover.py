"""Writes the one user message that stands for a compacted history. Code writes all of it but the summary.

Its head has the hidden turns in their order, and a fold only adds to that. Its end has pins and what is still to do.
"""

from collections import Counter
from dataclasses import replace

from .. import prompts
from ..history.cuts import both_ends
from ..history.history import Handover, History
from ..messages import digest
from ..transcript.clock import without_times
from ..transcript.transcript import FIRST_MESSAGE
from .budget import SEPARATOR, Keep, choose, size_of_the_essentials
from .keeps import HiddenTurns, essential


def folded(history: History, start: int, room: int) -> History:
    """The turns before the index `start` join the handover, whose head stays as it is. `room` is in bytes."""
    earlier = history.handover
    hidden = _hidden_before(history, start, history.summary)
    if earlier is None or earlier.head is None:
        written = _written(hidden, room)
    else:
        written = _written(hidden, room, earlier.text[: earlier.head], history.start)
    is_the_same = (
        earlier and written.handover and (written.handover.text, written.start) == (earlier.text, history.start)
    )
    return history if is_the_same else written


def handed_over(history: History, start: int, summary: str, room: int) -> History:
    """All before the index `start` goes behind a new handover."""
    return _written(_hidden_before(history, start, summary), room)


def rewritten(history: History, room: int, *, is_strict: bool = False) -> History:
    """The same handover, written again. If the room is strict, even what is essential has to fit, on this branch."""
    assert history.handover
    handover = replace(history.handover, anchor=history.newest_anchor) if is_strict else history.handover
    if handover.is_clear:
        return replace(history, handover=replace(handover, text=both_ends(handover.text, room)))
    return _written(replace(history, handover=handover), room, is_strict=is_strict)


def corrected(handover: Handover, wrong: str, right: str) -> Handover:
    """Put the user's text in the place of a summary. A handover that has another summary stays as it is."""
    if _without_the_remark(handover.summary) != _without_the_remark(wrong):
        return handover
    summary = right if handover.summary == wrong else _without_the_remark(right)
    old = f"{prompts.SUMMARY}\n{handover.summary}"
    new = f"{prompts.SUMMARY}\n{summary}"
    before, found, after = handover.text.rpartition(old)
    if not found:  # the summary had to be shortened, and another basis has the handover written again
        return replace(handover, summary=summary, basis=digest(summary))
    head = handover.head and handover.head + len(new) - len(old)
    return replace(handover, summary=summary, text=before + new + after, head=head)


def with_only_the_pins(history: History) -> History:
    """After the agent's own compaction the cache is lost anyway, so the pins go before its summary."""
    text = SEPARATOR.join(f"{prompts.PINNED}\n{pin}" for pin in history.pins)
    handover = Handover(history.branch.newest_tip, FIRST_MESSAGE, None, "", text, basis_of(history))
    return history.with_handover(handover)


def for_another_conversation(history: History, summary: str, room: int) -> str:
    """The whole history as a text to start from. Its reader can recall nothing."""
    handover = handed_over(history, len(history.messages), summary, room).handover
    assert handover
    body = handover.text.removeprefix(prompts.COMPACTED).rpartition(prompts.RESUME)[0]
    return f"{prompts.CARRIED_OVER}{body}{prompts.CARRY_ON}"


def from_what_is_stored(handover: Handover | None, pins: tuple[str, ...]) -> str:
    """The same without the history. The end of a handover is left out, as its pins and its plan may be out of date."""
    head = handover.text[: handover.head].removeprefix(prompts.COMPACTED).strip() if handover else ""
    pinned = [f"{prompts.PINNED}\n{pin}" for pin in pins]
    return SEPARATOR.join(
        filter(None, [prompts.CARRIED_OVER, head, prompts.REST_IS_MISSING, *pinned, prompts.CARRY_ON])
    )


def without_a_new_summary(history: History) -> str:
    """What stands in the summary's place if none can be had: the previous one, and a sentence that says so."""
    return f"{_without_the_remark(history.summary)}\n{prompts.NO_SUMMARY}".strip()


def _without_the_remark(summary: str) -> str:
    return summary.removesuffix(prompts.NO_SUMMARY).strip()


def is_outdated(history: History) -> bool:
    """Whether the words or the rules behind the handover have changed since it was written."""
    handover = history.handover
    if handover is None or handover.is_clear or handover.basis == basis_of(history):
        return False
    is_echoed = any(message.text.strip() == handover.text for message in history.messages[: history.start])
    return not is_echoed


def basis_of(history: History) -> str:
    parts = [part for at in range(history.origin, history.start) for part in history.transcript.parts(at)]
    words = {part.text for part in parts if part.kind == "words"}
    return digest(*sorted(words | {without_times(part.text) for part in parts if part.kind == "rules"}))


def _hidden_before(history: History, start: int, summary: str) -> History:
    if start < len(history.messages):
        place = history.transcript.place(start)
    else:
        last = history.transcript.place(start - 1)
        place = last._replace(offset=last.offset + 1)
    origin = history.handover.origin if history.handover else None
    return history.with_handover(Handover(history.newest_anchor, place, origin, summary, "", ""))


def _written(history: History, room: int, head: str = "", begin: int = 0, *, is_strict: bool = False) -> History:
    """`head` stands for the turns before the index `begin`, and holds the summary if there is one."""
    assert history.handover
    hidden = HiddenTurns(history)
    turns = list(hidden.in_order(begin))
    if history.summary and not head:
        turns.append(essential("summary", prompts.SUMMARY, history.summary))
    end = [*(essential("pin", prompts.PINNED, pin) for pin in history.pins), *hidden.unfinished()]
    keeps = [*turns, *end]
    texts = choose(keeps, room if is_strict else room + size_of_the_essentials(keeps))

    head = SEPARATOR.join([head or prompts.COMPACTED, *_with_gaps_named(turns, texts[: len(turns)])])
    resume = f"{prompts.RESUME} {history.recall_hint}".strip()
    text = SEPARATOR.join([head, *_with_gaps_named(end, texts[len(turns) :]), resume])
    return replace(history, handover=replace(history.handover, text=text, head=len(head), basis=basis_of(history)))


def _with_gaps_named(keeps: list[Keep], texts: list[str]) -> list[str]:
    """One line says what is left out, and a mark stands wherever a part of the dialogue is."""
    left_out = Counter(keep.what for keep, text in zip(keeps, texts, strict=True) if not text)
    named = ", ".join(_counted(what, count) for what, count in left_out.items())
    sections = [prompts.LEFT_OUT_BELOW.format(what=named)] if left_out else []
    for keep, text in zip(keeps, texts, strict=True):
        if text:
            sections.append(text)
        elif keep.what in ("message", "answer") and sections[-1] != prompts.GAP:
            sections.append(prompts.GAP)
    return sections


def _counted(what: str, count: int) -> str:
    noun, of, rest = what.partition(" of ")
    return f"{count} {noun}{'' if count == 1 else 's'}{of}{rest}"
