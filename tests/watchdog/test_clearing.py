"""A clear where there is nothing to hide."""

from lab.neutral import history_of, user
from littlecoder_status.watchdog.handover.handover import cleared_but_for_the_pins


def test_clearing_before_the_first_reply_changes_nothing():
    messages = [user("Go.")]
    assert cleared_but_for_the_pins(history_of(messages)).view() == messages
