"""The watchdog's states and their transitions."""

import pytest

from littlecoder_status.watchdog.state import Outcome, Trigger, UnknownTransition, after, trigger_of
from littlecoder_status.watchdog.window import Window


@pytest.mark.parametrize(
    ("before", "outcome", "now"),
    [
        ("armed", Outcome(8500), "armed"),
        ("armed", Outcome(8500, gain=499), "paused"),
        ("armed", Outcome(8500, gain=500), "armed"),
        ("paused", Outcome(7500), "paused"),
        ("paused", Outcome(7499), "armed"),
        ("paused", Outcome(8500, gain=900), "paused"),
        ("paused", Outcome(8500, gain=900, manual=True), "armed"),
        ("off", Outcome(8500, gain=0), "off"),
        ("off", Outcome(100), "off"),
    ],
)
def test_in_a_window_of_ten_thousand(before, outcome, now):
    trigger = trigger_of(before, outcome, Window(10_000, 80))
    assert (after(before, trigger) if trigger else before) == now


def test_an_unknown_transition_raises():
    with pytest.raises(UnknownTransition, match="NO_ROOM_TO_GAIN cannot happen while the watchdog is off"):
        after("off", Trigger.NO_ROOM_TO_GAIN)
