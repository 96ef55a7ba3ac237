"""Cuts of new outputs, shortened messages, and requests for a summary."""

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.history.cuts import both_ends, cut_output, shortened
from littlecoder_status.watchdog.ladder.summary import request_to_count
from littlecoder_status.watchdog.messages import Call, Message


def test_a_cut_of_numbered_lines_names_the_first_that_is_hidden():
    text = "\n".join(f"{number}: some code" for number in range(101, 200))
    cut = cut_output(text, 4096, history_of([]).transcript.profile, Call("1", "read", "{}"), advice="")
    assert "130: " in cut
    assert prompts.NEXT_LINE.format(number=131) in cut


def test_a_shortened_reply_is_marked_so_that_its_original_is_not_sent():
    assert shortened(Message("assistant", lines(1000)), 256).edited


def test_a_request_for_a_summary_after_an_answer_goes_into_the_last_result():
    seen = [user("Go."), *exchange("read", {"path": "a.py"}, "The file."), Message("assistant", "It is fine.")]
    *before, last = request_to_count(seen, "Summarise.")
    assert before == seen[:2]
    assert last.role == "tool"
    assert all(text in last.text for text in ("The file.", "It is fine.", "Summarise."))


def test_the_model_is_asked_to_say_that_the_only_message_was_shortened(fitted):
    [shown] = fitted([user(lines(9000))]).view()
    assert prompts.TELL_THE_USER in shown.text


def test_a_history_far_over_the_window_is_summarised_in_pieces_that_hold_all_of_it(fitted, model):
    messages = [user("Go."), *reads(*[1000] * 9, 10)]
    fitted(messages, may_fold=False)
    summarised = "\n".join(message.text for request in model.asked for message in request)
    assert len(model.asked) > 1
    assert all(result.text in summarised for result in messages[2:-2:2])


def test_a_note_counts_the_characters_that_are_left_out():
    assert prompts.MIDDLE_LEFT_OUT.format(count=600, advice="").strip() in both_ends("x" * 1000, 400)


def test_a_cut_counts_the_last_lines_that_it_shows():
    cut = cut_output(lines(1000), 4096, history_of([]).transcript.profile, None, advice="")
    assert "line 71 " in cut
    assert "line 70 " not in cut
    assert "last 30 lines" in cut


def test_no_summary_is_written_where_it_would_free_next_to_nothing(fitted, model):
    messages = [user(lines(3100)), Message("assistant", "I see."), user(lines(100))]
    fitted([*messages, *reads(10)], may_fold=False)
    assert model.asked == []
