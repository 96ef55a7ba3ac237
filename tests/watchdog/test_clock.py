"""A clock in the system prompt is held at its first time. Other times are left alone."""

from lab.neutral import history_of
from littlecoder_status.watchdog.messages import Prompt
from littlecoder_status.watchdog.transcript.clock import Clocks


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
