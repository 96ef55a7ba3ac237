"""Which message a stored edit applies to, when the agent sends its history again."""

from dataclasses import replace

import pytest

from lab.neutral import exchange, history_of, user


def edits_of(messages, kind, at):
    return history_of(messages).with_edit(kind, at, messages[at].with_text("ours")).edits[at]


def shown(messages, edits, at):
    return history_of(messages).with_stored(edits).shown(at).text


@pytest.mark.parametrize(("kind", "at"), [("shorten", 0), ("recall", 0), ("drop", 0), ("cut", 2), ("shorten", 2)])
def test_an_edit_applies_only_to_an_unchanged_message(kind, at):
    messages = [user("Go."), *exchange("read", {"path": "a.py"}, "The file.")]
    edits = edits_of(messages, kind, at)
    assert shown(messages, edits, at) == "ours"
    messages[at] = replace(messages[at], text="Another text.")
    assert shown(messages, edits, at) == "Another text."


@pytest.mark.parametrize("kind", ["drop", "recall"])
def test_what_stands_in_for_an_output_stays_when_the_agent_prunes_that_output(kind):
    messages = [user("Go."), *exchange("read", {"path": "a.py"}, "The file.")]
    edits = edits_of(messages, kind, 2)
    messages[2] = replace(messages[2], text="[pruned]")
    assert shown(messages, edits, 2) == "ours"
