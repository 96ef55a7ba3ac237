"""Cuts of new outputs, and shortened messages."""

import re

from lab.neutral import exchange, history_of, lines, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.history.cuts import both_ends, cut_output, shortened
from littlecoder_status.watchdog.messages import Call, Message


def test_a_cut_of_numbered_lines_names_the_first_that_is_hidden():
    text = "\n".join(f"{number}: some code" for number in range(101, 200))
    cut = cut_output(text, 4096, history_of([]).transcript.profile, Call("1", "read", "{}"), advice="")
    assert "130: " in cut
    assert prompts.NEXT_LINE.format(number=131) in cut


def test_a_shortened_reply_is_marked_so_that_its_original_is_not_sent():
    assert shortened(Message("assistant", lines(1000)), 256).edited


def test_the_model_is_asked_to_say_that_the_only_message_was_shortened(fitted):
    [shown] = fitted([user(lines(9000))]).view()
    assert prompts.TELL_THE_USER in shown.text


def test_a_note_counts_the_characters_that_are_left_out():
    assert prompts.MIDDLE_LEFT_OUT.format(count=600, advice="").strip() in both_ends("x" * 1000, 400)


def test_a_cut_counts_the_last_lines_that_it_shows():
    cut = cut_output(lines(1000), 4096, history_of([]).transcript.profile, None, advice="")
    assert "line 71 " in cut
    assert "line 70 " not in cut
    assert "last 30 lines" in cut


def test_a_cut_says_how_many_lines_fit(fitted):
    cut = fitted([user("Go."), *exchange("read", {"path": "a.py"}, lines(6900))]).view()[-1].text
    count = int(re.search(r"About (\d+) of its lines fit", cut)[1])
    assert count >= 100
    again = [user("Go."), *exchange("read", {"path": "a.py"}, lines(count * 10))]
    assert fitted(again).view() == again
