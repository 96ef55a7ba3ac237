"""A clear where there is nothing to hide."""

from lab.neutral import history_of, reads


def test_clearing_a_history_without_a_message_of_the_users_changes_nothing():
    messages = reads(100)
    assert history_of(messages).cleared().view() == messages
