"""A clock in the system prompt is held at its first time. Other times are left alone."""

import pytest

from lab.neutral import history_of
from littlecoder_status.watchdog.messages import Prompt
from littlecoder_status.watchdog.transcript.clock import Clocks, minutes_between


def steadied(*requests):
    """The last system prompt as the model gets it. Each request is a system prompt and its minute of the day."""
    known = {}
    for system, minute in requests:
        clocks = Clocks(known, [minute])
        shown = clocks.steady(Prompt([], system), history_of([]).transcript)
        known = known | clocks.learned
    return shown


def test_a_time_that_shows_the_present_is_held():
    assert steadied(("It is 10:00.", 600), ("It is 10:30.", 630)) == "It is 10:00."


def test_a_time_that_does_not_show_the_present_may_change():
    shown = steadied(("It is 10:00. Stop at 17:00.", 600), ("It is 10:30. Stop at 18:00.", 630))
    assert shown == "It is 10:00. Stop at 18:00."


def test_a_clock_of_twelve_hours_is_held():
    assert steadied(("It is 2:20 PM.", 14 * 60 + 20), ("It is 2:45 PM.", 14 * 60 + 45)) == "It is 2:20 PM."


@pytest.mark.parametrize(
    ("one", "other", "minutes"), [("23:50", "00:10:59", 20), ("11:50 AM", "12:10 PM", 20), ("9:00 AM", "9:00 pm", 720)]
)
def test_the_time_between_two_readings_of_a_clock(one, other, minutes):
    assert minutes_between(one, other) == minutes
