"""Each step of the ladder on its own."""

import pytest

from lab.neutral import exchange, lines, reads, user
from littlecoder_status.watchdog.ladder import LADDER, hand_over_without_a_summary, summarise
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.model import Reply
from littlecoder_status.watchdog.prompts import NO_SUMMARY
from littlecoder_status.watchdog.read_guard import cut_new_outputs
from littlecoder_status.watchdog.shorten import hand_over_everything, shorten_old_bulk, shorten_the_newest_message


@pytest.mark.parametrize("step", LADDER)
def test_no_step_touches_a_request_under_the_threshold(climb, step):
    messages = [user("Go."), *reads(1000, 1000, 500)]
    assert climb(messages, step).history.view() == messages


def test_a_summary_stands_for_all_but_the_recent_turns(climb, model):
    messages = [user("Go."), *reads(1000, 1000, 1000, 200)]
    handover, *recent = climb(messages, summarise).history.view()
    assert model.reply.text in handover.text
    assert recent == messages[-2:]


def test_a_paused_watchdog_leaves_a_request_that_fits(climb, model):
    climb([user("Go."), *reads(1000, 1000, 1000, 200)], summarise, state="paused")
    assert model.asked == []


def test_a_failed_summary_changes_nothing(climb, model):
    model.reply = Reply(error="out of memory")
    messages = [user("Go."), *reads(1000, 1000, 1000, 200)]
    assert climb(messages, summarise, hand_over_without_a_summary).history.view() == messages


def test_a_handover_without_a_summary_is_for_a_request_that_does_not_fit(climb):
    job = climb([user("Go."), *reads(1000, 1000, 1000, 1000)], hand_over_without_a_summary)
    assert NO_SUMMARY in job.history.view()[0].text
    assert job.fits


@pytest.mark.parametrize(
    ("call", "keeps_its_end"), [(("read", {"path": "a.py"}), False), (("bash", {"command": "pytest"}), True)]
)
def test_a_cut_keeps_a_files_start_and_a_commands_both_ends(climb, call, keeps_its_end):
    cut = climb([user("Go."), *exchange(*call, lines(5000))], cut_new_outputs).history.view()[-1].text
    assert "line 30 " in cut
    assert "line 31 " not in cut
    assert ("line 500 " in cut) == keeps_its_end


def test_shortened_arguments_are_still_json_and_keep_the_path(climb):
    messages = [user("Go."), *exchange("write", {"path": "a.py", "content": lines(5000)}, "ok")]
    job = climb(messages, shorten_old_bulk)
    assert job.history.view()[1].calls[0].parsed()["path"] == "a.py"
    assert job.fits


def test_the_newest_message_keeps_both_ends(climb):
    job = climb([user(f"Explain this.\n{lines(9000)}\nBe brief.")], shorten_the_newest_message)
    [shown] = job.history.view()
    assert shown.text.startswith("Explain this.")
    assert shown.text.endswith("Be brief.")
    assert job.fits


def test_a_thousand_small_turns_at_once_go_behind_a_handover(climb):
    job = climb(
        [user("Go."), Message("assistant", "Yes?"), *map(user, lines(10_000).split("\n"))], hand_over_everything
    )
    assert "line 1000 " in job.history.view()[0].text
    assert job.fits
