"""The note that tells the model how its system prompt has changed."""

import pytest

from lab.neutral import history_of, user
from littlecoder_status.watchdog.cache.system_prompt import SteadyPrompt
from littlecoder_status.watchdog.messages import Message, Prompt

INTRODUCTION = "You are a coding agent.\n" * 100


@pytest.mark.parametrize(("count", "is_quoted_whole"), [(5, True), (50, False)])
def test_a_long_removed_passage_is_named_by_its_first_and_last_line(count, is_quoted_whole):
    rules = [f"Rule {number}: never touch folder {number}." for number in range(count)]
    messages = [user("Go."), Message("assistant", "Done."), user("Go on.")]
    steady = SteadyPrompt.of(Prompt(messages[:1], INTRODUCTION + "\n".join(rules)))
    [(_, note)] = steady.following(Prompt(messages, INTRODUCTION), history_of(messages).transcript, 32768).notes
    assert rules[0] in note
    assert rules[-1] in note
    assert (rules[2] in note) == is_quoted_whole
