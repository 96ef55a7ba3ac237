"""The evidence by which a request is given to a conversation."""

import pytest

from lab.neutral import history_of, user
from littlecoder_status.watchdog.messages import Message, Prompt
from littlecoder_status.watchdog.transcript.branch import Branch
from littlecoder_status.watchdog.transcript.identity import (
    Candidate,
    Setup,
    Trace,
    is_sub_agent,
    recognise,
    side_request_with_history,
    trace_after,
)
from littlecoder_status.watchdog.transcript.transcript import BEFORE_FIRST_REPLY


def dialogue(*said):
    """The user says each of these, and the model answers "Done." between them."""
    messages = [user(said[0])]
    for words in said[1:]:
        messages += [Message("assistant", "Done."), user(words)]
    return history_of(messages).transcript


def stored(transcript):
    traces = {mark: trace_after(transcript, mark) for mark in [BEFORE_FIRST_REPLY, *transcript.marks]}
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
    assert side_request_with_history(prompt, transcript, Setup.of(prompt), in_a_row=0) == reason


@pytest.mark.parametrize(("checksum", "length", "contradicts"), [(1, 5000, False), (2, 5000, True), (2, 40, False)])
def test_another_output_contradicts_unless_it_is_a_stub(checksum, length, contradicts):
    assert Trace("words", checksum, length).contradicts(Trace("words", 1, 5000)) == contradicts


@pytest.mark.parametrize(
    ("setup", "main_awaits_tools", "expected"),
    [
        (Setup("main", "tools"), True, False),
        (Setup("other", "tools"), True, True),
        (Setup("other", "tools"), False, False),
        (Setup("other", "fewer tools"), False, True),
    ],
)
def test_a_sub_agent_differs_from_the_main_one(setup, main_awaits_tools, expected):
    assert is_sub_agent(setup, Setup("main", "tools"), main_awaits_tools=main_awaits_tools) == expected


def test_a_branch_does_not_contain_the_same_reply_to_other_words():
    ours = Branch(dialogue("Fix the lexer.", "Next."))
    theirs = Branch(dialogue("Fix the cache.", "Next."))
    assert ours.contains(ours.newest_anchor)
    assert not ours.contains(theirs.newest_anchor)
    assert not ours.contains(theirs.newest_tip)
