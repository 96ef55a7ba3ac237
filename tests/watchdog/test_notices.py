"""An agent's notices are not the user's words, and still tell one history from another."""

from dataclasses import replace

import pytest

from lab.neutral import user
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.profiles.pi import PI
from littlecoder_status.watchdog.transcript.branch import Branch
from littlecoder_status.watchdog.transcript.identity import trace_after
from littlecoder_status.watchdog.transcript.transcript import BEFORE_FIRST_REPLY, Transcript


@pytest.mark.parametrize(
    "notice",
    [
        "[thinking budget exceeded] Please commit to an implementation now.",
        "## Plan Mode\nChange nothing.",
        "The following is a summary of a branch that we left:\n\n<summary>\nIt failed.</summary>",
    ],
)
def test_what_was_stored_while_a_notice_counted_as_words_still_matches(notice):
    messages = [user("Go."), user(notice), Message("assistant", "Done."), user(notice)]
    now = Transcript(messages, PI)
    before = Transcript(messages, replace(PI, notices={}))
    assert Branch(now).newest_tip == Branch(before).newest_tip
    assert trace_after(now, BEFORE_FIRST_REPLY).words == trace_after(before, BEFORE_FIRST_REPLY).words
