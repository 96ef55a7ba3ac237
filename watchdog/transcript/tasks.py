"""Divides a history into tasks. A task runs from the user's words to the model's answer."""

from collections.abc import Callable, Iterator

from ..messages import T, byte_length, memoised, split_off_the_thought
from ..profiles.profile import compiled
from .transcript import Transcript

MOST_WORDS_OF_A_NUDGE = 3
MOST_BYTES_OF_A_WORD = 30
"""For languages that are written without spaces."""
LONGEST_NUDGE = 120
"""In bytes. A message up to this size may well be a new task, but lcs cannot tell."""
COLONS = (":", "\N{FULLWIDTH COLON}")


def _once_per_transcript(work: Callable[[Transcript], T]) -> Callable[[Transcript], T]:
    return lambda transcript: memoised(transcript.memo, work, lambda: work(transcript))


@_once_per_transcript
def answers_in(transcript: Transcript) -> list[int]:
    """Return the index of each reply that went to the user, and not to a tool."""
    answers = []
    for at in transcript.replies:
        reply = transcript.messages[at]
        is_action = not transcript.has_tools and compiled(transcript.profile.action).search(reply.text)
        is_followed_by_words = at + 1 < len(transcript) and transcript.kind(at + 1) == "words"
        calls_to_answer = any(transcript.profile.tool(call.name).role == "answer" for call in reply.calls)
        # An agent nudges a model that has said nothing, and the task goes on.
        is_nudged = not reply.text.strip() and at + 1 < len(transcript) and transcript.kind(at + 1) == "output"
        if calls_to_answer or (not reply.calls and not is_nudged and (not is_action or is_followed_by_words)):
            answers.append(at)
    return answers


@_once_per_transcript
def start_of_the_task_in_hand(transcript: Transcript) -> int:
    """Return the index at which the latest task begins, or 0 if it is the first. A nudge begins none."""
    return next((start for start in _starts_after_answers(transcript) if not _is_a_nudge(transcript, start)), 0)


@_once_per_transcript
def start_of_what_may_go_on(transcript: Transcript) -> int:
    """Return the start of the task in hand, or of the one before if the latest message could be a longer nudge."""
    in_hand = start_of_the_task_in_hand(transcript)
    latest = _words_after_the_reply(transcript, in_hand) if in_hand else ""
    if not (in_hand and could_be_a_nudge(latest)):
        return in_hand
    earlier = (start for start in _starts_after_answers(transcript) if not _is_a_nudge(transcript, start))
    return next((start for start in earlier if _words_after_the_reply(transcript, start) != latest), 0)


def could_be_a_nudge(words: str) -> bool:
    """Return whether a message is short, and has no number, which would point to something."""
    return byte_length(words) <= LONGEST_NUDGE and not any(character.isdigit() for character in words)


def start_of_the_latest_message(transcript: Transcript) -> int:
    """Return the index at which the latest task would begin if no message were a nudge."""
    return next(_starts_after_answers(transcript), 0)


def _starts_after_answers(transcript: Transcript) -> Iterator[int]:
    """Yield where the user went on after each answer, newest first. It may be the index of a result.

    The user turns that come with their message, such as rules, belong to it.
    """
    answers = set(answers_in(transcript))
    for reply, mark in zip(reversed(transcript.replies), reversed(transcript.marks), strict=True):
        following = transcript.after(mark)
        if reply in answers and any(map(transcript.is_from_the_user, following)):
            yield next(
                at for at in following if transcript.messages[at].role == "user" or transcript.is_from_the_user(at)
            )


def _is_a_nudge(transcript: Transcript, start: int) -> bool:
    """Return whether the model had stopped without an answer, or the user said too little to name a new task."""
    mark = transcript.place(start).mark
    reply = transcript.messages[transcript.index_of(mark)]
    said = split_off_the_thought(reply.text).said.strip()
    if not reply.calls and (not said or said.endswith(COLONS)):
        return True
    text = _words_after_the_reply(transcript, start)
    words = text.split()
    is_short = len(words) <= MOST_WORDS_OF_A_NUDGE and all(byte_length(word) <= MOST_BYTES_OF_A_WORD for word in words)
    return is_short and could_be_a_nudge(text)


def _words_after_the_reply(transcript: Transcript, at: int) -> str:
    """Return all that the user said between the two replies around this index."""
    return " ".join(transcript.text_of("words", one) for one in transcript.after(transcript.place(at).mark)).strip()


def possible_starts(transcript: Transcript, earliest: int) -> list[int]:
    """Return the indexes at which the messages after a handover may begin, newest first.

    Those messages must hold every unread output, and the call of each output.
    """
    starts = []
    for reply, mark in zip(transcript.replies, transcript.marks, strict=True):
        following = transcript.after(mark) if reply + len(transcript.after(mark)) >= earliest else range(0)
        turns = [at for at in following if transcript.messages[at].role != "tool" and transcript.kind(at) != "output"]
        has_unread_output = mark == transcript.newest_mark and len(turns) < len(following)
        starts += [reply] if has_unread_output else [reply, *turns[:1]]
    return [start for start in reversed(starts) if start >= earliest] or [earliest]
