"""The cause that is named for a cache miss."""

import pytest

from lab.neutral import user
from littlecoder_status.watchdog.cache.cache_miss import Sent, change_between
from littlecoder_status.watchdog.messages import Prompt


def sent(*texts):
    return Sent(Prompt([user(text) for text in texts]), handover=None, tokens=100, at=0)


@pytest.mark.parametrize(
    ("now", "word"), [(["one"], "removed"), (["one", "three"], "removed"), (["one", "2", "three"], "edited")]
)
def test_a_removed_message_is_told_from_an_edited_one(now, word):
    cause, explanation = change_between(sent("one", "two", "three"), sent(*now))
    assert cause == "message"
    assert word in explanation


def test_a_request_that_only_grew_has_no_change():
    assert change_between(sent("one"), sent("one", "two")) is None
