"""What is put right for a strict template, and which faults are reported."""

from lab.neutral import exchange, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.history.mend import mend
from littlecoder_status.watchdog.messages import Message


def test_a_sound_history_is_left_alone_and_has_no_fault():
    view = [user("Go."), *exchange("read", {"path": "a.py"}, "The file."), user("Stop.")]
    assert mend(view) == (view, set())


def test_replies_in_a_row_become_one_that_keeps_the_calls():
    calling, result = exchange("read", {"path": "a.py"}, "The file.")
    view, faults = mend([user("Go."), Message("assistant", "I will look."), calling, result])
    assert [message.role for message in view] == ["user", "assistant", "tool"]
    assert view[1].text == "I will look."
    assert view[1].calls == calling.calls
    assert faults == {"turns of one role in a row"}


def test_only_the_users_words_are_joined_to_a_result():
    first = exchange("read", {"path": "a.py"}, "One.")
    second = exchange("read", {"path": "b.py"}, "Two.")
    view, _ = mend([user("Go."), *first, *second, user("Stop.")], {"join words"})
    assert view[1:-1] == [*first, second[0]]
    assert view[-1].text == f"Two.\n\n{prompts.USER_THEN_WROTE}\nStop."


def test_naming_images_touches_only_results_that_have_one():
    view = [Message("user", "Look.", media=({"type": "image_url"},)), *exchange("read", {"path": "a.py"}, "The file.")]
    assert mend(view, {"name images"}) == (view, set())
