"""A history far larger than the window is summarised in batches, and each message is worked on only a few times."""

import cProfile
import pstats

import pytest

from lab.neutral import exchange, lines, user
from littlecoder_status.watchdog.messages import Message, size_of


def steps(count):
    messages = [user("Go.")]
    for number in range(count // 2):
        edit = {"path": f"file{number}.py", "edits": [{"oldText": "old", "newText": lines(30, f"new{number}")}]}
        messages += exchange("edit", edit, "Successfully replaced 1 block")
        messages += exchange("bash", {"command": f"pytest test_{number}.py"}, lines(300))
    return messages


def exchanges(count):
    messages = [user("Go.")]
    for number in range(count):
        messages += [Message("assistant", lines(200, f"answer{number}")), user(f"Question {number}.")]
    return messages


@pytest.mark.parametrize("messages_of", [steps, exchanges])
def test_three_times_the_history_takes_at_most_four_times_the_function_calls(fitted, model, messages_of):
    calls = []
    for count in (200, 600):
        messages = messages_of(count)
        with cProfile.Profile(builtins=False) as profile:
            history = fitted(messages, window=8000, profile="pi", may_fold=False)
        calls.append(pstats.Stats(profile).total_calls)
        assert size_of(history.view()) // 4 < 8000
    assert len(model.asked) > 20
    assert calls[1] <= 4 * calls[0]
