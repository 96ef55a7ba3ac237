"""The reason that the user is given for a compaction."""

import pytest

from littlecoder_status.watchdog.ladder.need import Need
from littlecoder_status.watchdog.window import Window


@pytest.mark.parametrize(
    ("used", "reason"),
    [(3000, "a long reply needs the room"), (3300, "it had reached the threshold"), (4100, "the request did not fit")],
)
def test_the_reason_depends_on_how_full_the_window_was(used, reason):
    assert Need(Window(4000, 80)).reason(used) == reason
