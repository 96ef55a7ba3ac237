"""A clear where there is nothing to hide."""

from lab.neutral import history_of, reads
from littlecoder_status.watchdog.handover.handover import cleared_but_for_the_pins


def test_clearing_a_history_without_a_message_of_the_users_changes_nothing():
    messages = reads(100)
    assert cleared_but_for_the_pins(history_of(messages)).view() == messages
