"""Writes the one user message that stands for a compacted history. Code writes all of it but the summary.

Its head is a record of the hidden turns, in their order. A fold only adds to it, so nothing there may speak of "now".
Its end has the pins, what is still to do, and which message the model is working on.
"""

from collections import Counter
from dataclasses import replace
from itertools import chain

from .. import prompts
from ..history.cuts import both_ends
from ..history.history import Handover, History
from ..history.pins import has_the_pins
from ..messages import digest, memoised
from ..transcript.calls import one_line
from ..transcript.clock import without_times
from ..transcript.parts import Part
from ..transcript.tasks import could_be_a_nudge, start_of_what_may_go_on
from ..transcript.transcript import FIRST_MESSAGE, Place
from .budget import SEPARATOR, Form, Keep, Rank, choose, choose_beside_the_essentials, ranked
from .keeps import DIALOGUE, HiddenTurns
from .recent_edits import recent_edits
from .unfinished import checks, unfinished

LONGEST_QUOTE = 300
MOST_QUOTED_TASKS = 3
SHARE_OF_THE_EDITS = 0.35


def folded(history: History, start: int, room: int) -> History:
    """Add the turns before the index `start` to the handover, with all that was said in them. `room` is in bytes."""
    earlier = history.handover
    summarised = _place_of(history, history.summarised) if history.summary else None
    hidden = _hidden_before(history, start, history.summary, summarised)
    if earlier and earlier.head is not None and earlier.text.startswith(prompts.COMPACTED):
        written = _written(hidden, room, head=earlier.text[: earlier.head], begin=history.start)
    else:
        written = _written(hidden, room)
    if earlier and written.handover and (written.handover.text, written.start) == (earlier.text, history.start):
        return history
    return written


def handed_over(history: History, start: int, summary: str, room: int) -> History:
    """Put all before the index `start` behind a new handover. The summary stands for what does not fit the room."""
    return _written(_summarised_before(history, start, summary), room)


def keeps_all_that_was_said(history: History, start: int, room: int) -> bool:
    """Return whether the handover that `handed_over` would write has every message and answer whole."""
    hidden = _summarised_before(history, start, "")
    turns = list(HiddenTurns(hidden).in_order(0))
    texts = choose_beside_the_essentials([*turns, *_keeps_of_the_end(hidden, room)], room)
    return all(text == keep.whole for keep, text in zip(turns, texts, strict=False) if keep.what in DIALOGUE)


def rewritten(history: History, room: int, *, is_strict: bool = False) -> History:
    """Write the same handover again. If `is_strict`, even essentials must fit, and it is for this branch only."""
    assert history.handover
    handover = replace(history.handover, anchor=history.newest_anchor) if is_strict else history.handover
    if handover.is_clear:
        return replace(history, handover=replace(handover, text=both_ends(handover.text, room)))
    return _written(replace(history, handover=handover), room, is_strict=is_strict)


def with_the_end_renewed(history: History, room: int) -> History:
    """Write the handover's end again if it has other pins than the user's. It is otherwise left, to keep the cache."""
    handover = history.handover
    if not (handover and handover.is_record) or has_the_pins(handover.text[handover.head or 0 :], history.pins):
        return history
    return folded(history, history.start, room)


def corrected(handover: Handover, wrong: str, right: str) -> Handover:
    """Put the user's text in the place of a summary. A handover that has another summary stays as it is."""
    if _without_the_remark(handover.summary) != _without_the_remark(wrong):
        return handover
    summary = right if handover.summary == wrong else _without_the_remark(right)
    before, found, after = handover.text.rpartition(f"{prompts.SUMMARY}\n{handover.summary}")
    if not found:  # it was shortened, or an earlier release wrote it; another basis has the handover written again
        return replace(handover, summary=summary, basis=digest(summary))
    head = handover.head and handover.head + len(summary) - len(handover.summary)
    return replace(handover, summary=summary, text=f"{before}{prompts.SUMMARY}\n{summary}{after}", head=head)


def without_a_record(history: History) -> History:
    """Return the history under a handover that hides and says nothing, as after the agent's own compaction."""
    return history.with_handover(Handover(history.branch.newest_tip, FIRST_MESSAGE, None, "", "", basis_of(history)))


def for_another_conversation(history: History, summary: str, room: int) -> str:
    """Return the whole history as a text to start from. Rules are left out, as each new session gets them."""
    hidden = _summarised_before(history, len(history.messages), summary)
    turns = [keep for keep in HiddenTurns(hidden).in_order(0) if keep.what != "set of rules"]
    end = _keeps_of_the_end(hidden, room=0)  # its reader may come much later, and should read the files
    texts = choose_beside_the_essentials([*turns, *end], room)
    record = _with_gaps_named(turns, texts[: len(turns)])
    still_to_do = _with_gaps_named(end, texts[len(turns) :])
    return SEPARATOR.join([prompts.CARRIED_OVER, *record, prompts.END_OF_THE_RECORD, *still_to_do, prompts.CARRY_ON])


def from_what_is_stored(handover: Handover | None, pins: tuple[str, ...]) -> str:
    """Return a text to start from when there is no history. A handover's end is left out, as it may be stale."""
    record = handover.text[: handover.head].partition(SEPARATOR)[2] if handover else ""
    pinned = [f"{prompts.PINNED}\n{pin}" for pin in pins]
    sections = [prompts.CARRIED_OVER, record, prompts.REST_IS_MISSING, *pinned, prompts.CARRY_ON]
    return SEPARATOR.join(filter(None, sections))


def without_a_new_summary(history: History) -> str:
    """Return the previous summary, with a remark that no new one could be written."""
    return f"{_without_the_remark(history.summary)}\n{prompts.NO_SUMMARY}".strip()


def _without_the_remark(summary: str) -> str:
    return summary.removesuffix(prompts.NO_SUMMARY).strip()


def is_outdated(history: History) -> bool:
    """Return whether the words or the rules behind the handover have changed since it was written."""
    handover = history.handover
    if handover is None or handover.is_clear or handover.basis == basis_of(history):
        return False
    is_echoed = any(message.text.strip() == handover.text for message in history.messages[: history.start])
    return not is_echoed


def basis_of(history: History) -> str:
    """Return a digest of the words and the rules that the handover hides."""
    transcript = history.transcript
    texts = memoised(transcript.memo, basis_of, list[list[str]])
    texts += [_words_and_rules(transcript.parts(at)) for at in range(len(texts), history.start)]
    return digest(*sorted(set(chain.from_iterable(texts[history.origin : history.start]))))


def _words_and_rules(parts: list[Part]) -> list[str]:
    words = [part.text for part in parts if part.kind == "words"]
    return words + [without_times(part.text) for part in parts if part.kind == "rules"]


def _place_of(history: History, at: int) -> Place:
    """Return the place of an index, which may be one past the last message."""
    if at < len(history.messages):
        return history.transcript.place(at)
    last = history.transcript.place(at - 1)
    return last._replace(offset=last.offset + 1)


def _summarised_before(history: History, start: int, summary: str) -> History:
    return _hidden_before(history, start, summary, _place_of(history, start))


def _hidden_before(history: History, start: int, summary: str, summarised: Place | None) -> History:
    origin = history.handover.origin if history.handover else None
    blank = Handover(history.newest_anchor, _place_of(history, start), origin, summary, "", "", summarised=summarised)
    return history.with_handover(blank)


def _written(history: History, room: int, head: str = "", begin: int = 0, *, is_strict: bool = False) -> History:
    """Return the history with its handover's text written.

    `head` is text to keep, which stands for the turns before the index `begin`, and holds the summary if there is one.
    """
    assert history.handover
    if history.start == history.origin == 0 and not history.summary:  # nothing is hidden
        return replace(history, handover=replace(history.handover, text="", head=None, basis=basis_of(history)))
    turns = list(HiddenTurns(history).in_order(begin, with_the_summary=not head))
    end = _keeps_of_the_end(history, room)
    texts = (choose if is_strict else choose_beside_the_essentials)([*turns, *end], room)

    head = SEPARATOR.join([head or prompts.COMPACTED, *_with_gaps_named(turns, texts[: len(turns)])])
    closing = f"{prompts.END_OF_THE_RECORD} {prompts.DO_NOT_GUESS} {history.recall_hint}".strip()
    text = SEPARATOR.join([head, closing, *_with_gaps_named(end, texts[len(turns) :]), _what_follows(history)])
    return replace(history, handover=replace(history.handover, text=text, head=len(head), basis=basis_of(history)))


def _keeps_of_the_end(history: History, room: int) -> list[Keep]:
    pins = [ranked("pin", prompts.PINNED, [Form(Rank.ALWAYS, pin)]) for pin in history.pins]
    return [*recent_edits(history, int(room * SHARE_OF_THE_EDITS)), *checks(history), *pins, *unfinished(history)]


def _what_follows(history: History) -> str:
    """Return which message the model is to work on, in words that stay true as the conversation goes on."""
    transcript = history.transcript
    spoken = [at for at in transcript.user_messages() if at >= history.origin]
    in_view = [at for at in spoken if at >= history.start]
    first_reply = next((at for at in transcript.replies if at >= history.start), len(transcript))
    latest = transcript.text_of("words", spoken[-1]) if spoken else ""
    if spoken and not in_view:
        goes_on = prompts.THE_TASK_GOES_ON.format(message=one_line(latest, LONGEST_QUOTE))
        return SEPARATOR.join([*_task_before_a_nudge(history, spoken), goes_on])

    sections = [prompts.THE_LAST_MESSAGE_COUNTS]
    # A message that has no reply yet is not quoted: the user may take it back, and the handover would outlive it.
    if in_view and first_reply < in_view[-1] < transcript.newest_reply:
        sections = [prompts.THE_TASK_IS_BELOW.format(message=one_line(latest, LONGEST_QUOTE // 3))]
    if in_view and in_view[0] < first_reply:
        sections.append(prompts.A_MESSAGE_FOLLOWS)
    return SEPARATOR.join([*_task_before_a_nudge(history, spoken), *sections])


def _task_before_a_nudge(history: History, spoken: list[int]) -> list[str]:
    """Return a section with the hidden messages that may hold the task, if the later ones may only urge it on."""
    transcript = history.transcript
    start = start_of_what_may_go_on(transcript)
    latest = transcript.text_of("words", spoken[-1]) if spoken else ""
    if not could_be_a_nudge(latest):
        return []
    quotes: list[str] = []
    for at in reversed(spoken[:-1]):
        words = transcript.text_of("words", at)
        quote = f'"{one_line(words, LONGEST_QUOTE)}"'
        if start <= at < history.start and words not in ("", latest) and quote not in quotes:
            quotes.insert(0, quote)
        if at < start or not could_be_a_nudge(words) or len(quotes) == MOST_QUOTED_TASKS:
            break
    return [prompts.THE_TASK_BEFORE.format(messages=prompts.AND_THEN.join(quotes))] if quotes else []


def _with_gaps_named(keeps: list[Keep], texts: list[str]) -> list[str]:
    """Return the texts, after a line that counts what is left out, and with a mark at each gap in the dialogue."""
    left_out = Counter(keep.what for keep, text in zip(keeps, texts, strict=True) if not (text or keep.is_optional))
    named = ", ".join(_counted(what, count) for what, count in left_out.items())
    sections = [prompts.LEFT_OUT_BELOW.format(what=named)] if left_out else []
    for keep, text in zip(keeps, texts, strict=True):
        if text:
            sections.append(text)
        elif keep.what in DIALOGUE and sections[-1] != prompts.GAP:
            sections.append(prompts.GAP)
    return sections


def _counted(what: str, count: int) -> str:
    noun, of, rest = what.partition(" of ")
    return f"{count} {noun}{'' if count == 1 else 's'}{of}{rest}"
