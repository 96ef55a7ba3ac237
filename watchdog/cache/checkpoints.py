"""Finds where the next compaction will begin to change the prompt.

A hybrid model resumes only at a checkpoint, and llama-server makes one just before the end of each prompt. So a
request that ends at such a place leaves a checkpoint there.
"""

from ..history.history import History
from ..messages import Message, size_of

LONG_FIRST_MESSAGE = 1500
"""In bytes. A shorter first message needs no help, as the server makes a checkpoint 516 tokens before the end."""


def views_at_the_start(history: History) -> list[list[Message]]:
    """Return the view to read before a conversation's first request. The first fold keeps only the opening."""
    is_long = not history.transcript.replies and size_of(history.view()) > LONG_FIRST_MESSAGE
    return [[Message("user", history.view()[0].text[:20])]] if is_long else []


def views_after_a_compaction(before: History, after: History) -> list[list[Message]]:
    """Return prefixes of the new view, shortest first. Each extends what is cached, so as not to lose that."""
    old = _head_of(before)
    new = _head_of(after)
    views = []
    if new and not (old and new.startswith(old)):
        views.append([Message("user", new.partition("\n")[0])])  # for a summary, which keeps only the system prompt
    if new and new != old:
        views.append([Message("user", new)])  # for a fold
    new_edits = dict(after.edits_since(before))
    ends = set()
    for kind in ("drop", "reasoning"):  # the next such step begins where this one ended
        last = max((at for at in after.edits if at >= after.start and after.is_edited(at, kind)), default=None)
        if last is not None and (new != old or last in new_edits):
            ends.add(after.transcript.after(after.transcript.place(last).mark).stop)
    views += [after.view(end) for end in sorted(ends)]
    return views


def _head_of(history: History) -> str:
    return history.handover.text[: history.handover.head] if history.handover else ""
