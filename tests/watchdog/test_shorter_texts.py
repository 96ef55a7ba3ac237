"""Cuts of new outputs, shortened messages, and requests for a summary."""

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.cuts import cut_output, shortened
from littlecoder_status.watchdog.messages import Call, Message
from littlecoder_status.watchdog.summary import request_to_count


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
