"""The evidence by which a request is given to a conversation."""

import pytest

from lab.neutral import history_of, user
from littlecoder_status.watchdog.identity import Candidate, Setup, reason_to_borrow, recognise, trace_after
from littlecoder_status.watchdog.messages import Message, Prompt
from littlecoder_status.watchdog.transcript import OPENING


def dialogue(*said):
    """The user says each of these, and the model answers "Done." between them."""
    messages = [user(said[0])]
    for words in said[1:]:
        messages += [Message("assistant", "Done."), user(words)]
    return history_of(messages).transcript


def stored(transcript):
    traces = {mark: trace_after(transcript, mark) for mark in [OPENING, *transcript.marks]}
    return Candidate("known", transcript.newest_mark, None, traces)


def test_the_same_replies_to_other_words_are_another_conversation():
    known = stored(dialogue("Fix the lexer.", "Test it.", "Ship it."))
    assert recognise(dialogue("Fix the cache.", "Test it."), [known]) is None


@pytest.mark.parametrize(("turns", "reason"), [(1, "same opening"), (2, "continues reply"), (3, "shares replies")])
def test_the_reason_says_what_the_request_shares(turns, reason):
    said = ["Fix the lexer.", "Test it.", "Ship it."]
    assert recognise(dialogue(*said), [stored(dialogue(*said[:turns]))]) == ("known", reason)


@pytest.mark.parametrize(("words", "reason"), [("[SUGGESTION MODE: …]", "side request: suggestion"), ("Go on.", None)])
def test_a_request_for_a_suggestion_is_a_side_request(words, reason):
    transcript = dialogue("Go.", words)
    prompt = Prompt(transcript.messages)
    assert reason_to_borrow(prompt, transcript, Setup.of(prompt), in_a_row=0) == reason
