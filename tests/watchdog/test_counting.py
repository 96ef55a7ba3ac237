"""Which requests pass without being counted."""

import pytest

from littlecoder_status.watchdog.state import is_quiet
from littlecoder_status.watchdog.window import Window


@pytest.mark.parametrize(
    ("state", "tokens", "quiet"),
    [("armed", 7999, True), ("armed", 8000, False), ("paused", 7499, True), ("paused", 7500, False)],
)
def test_a_request_is_counted_from_the_size_at_which_the_state_may_change(state, tokens, quiet):
    assert is_quiet(state, tokens, Window(10_000, compact_at=80)) == quiet
