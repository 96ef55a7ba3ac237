"""What is put right for a strict template, and which faults are reported."""

from lab.neutral import exchange, history_of, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.handover.handover import handed_over
from littlecoder_status.watchdog.history.mend import Fault, mend
from littlecoder_status.watchdog.history.refused import JOIN_WORDS, NO_ATTACHMENTS_IN_RESULTS, NO_QUOTES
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
    assert faults == {Fault.REPEATED_ROLE}


def test_only_the_users_words_are_joined_to_a_result():
    first = exchange("read", {"path": "a.py"}, "One.")
    second = exchange("read", {"path": "b.py"}, "Two.")
    view, _ = mend([user("Go."), *first, *second, user("Stop.")], {JOIN_WORDS})
    assert view[1:-1] == [*first, second[0]]
    assert view[-1].text == f"Two.\n\n{prompts.USER_THEN_WROTE}\nStop."


def test_naming_images_touches_only_results_that_have_one():
    view = [Message("user", "Look.", media=({"type": "image_url"},)), *exchange("read", {"path": "a.py"}, "The file.")]
    assert mend(view, {NO_ATTACHMENTS_IN_RESULTS}) == (view, set())


def test_a_handover_loses_the_quotes_of_its_steps_and_nothing_else():
    failed = exchange("bash", {"command": "make"}, 'error: "poison"\n\nCommand exited with code 2')
    passed = exchange("bash", {"command": "make docs"}, "more poison")
    history = history_of([user("Go."), *failed, *passed, *exchange("read", {"path": "a.py"}, "The file.")], "pi")
    view = handed_over(history, 5, "A summary.", 4000).view()
    expected = view[0].text
    for quote in ('"error: "poison""', '"more poison"'):
        assert quote in expected
        expected = expected.replace(quote, prompts.QUOTE_REFUSED)
    assert mend(view, {NO_QUOTES})[0][0].text == expected


def test_a_message_that_only_reads_like_a_handover_keeps_its_quotes():
    view = [user(f'{prompts.COMPACTED}\n- make: "ok"')]
    assert mend(view, {NO_QUOTES}) == (view, set())
