"""Divides a history into tasks. A task runs from the user's words to the model's answer."""

from collections.abc import Callable

from ..messages import T, memoised
from ..profiles.profile import compiled
from .transcript import Transcript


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
    """Return the index at which the latest task begins, or 0 if it is the first. It may be that of a result.

    Only a message of the user's begins a task. The user turns that come with it, such as rules, belong to that task.
    """
    answers = set(answers_in(transcript))
    for reply, mark in zip(reversed(transcript.replies), reversed(transcript.marks), strict=True):
        following = transcript.after(mark)
        has_spoken = any(map(transcript.is_from_the_user, following))
        if reply in answers and has_spoken:
            turns = (
                at for at in following if transcript.messages[at].role == "user" or transcript.is_from_the_user(at)
            )
            return next(turns)
    return 0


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
