"""Anchors, which tie a stored change to one branch of a conversation."""

from lab.neutral import history_of, lines, user
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.transcript.branch import Branch, anchors_after_gaps
from littlecoder_status.watchdog.transcript.clock import names_of_timed_messages


def transcript_of(*numbers):
    tasks = [(user(f"Task {number}."), Message("assistant", f"Answer {number}. " * 20)) for number in numbers]
    return history_of([message for task in tasks for message in task]).transcript


def test_a_reply_keeps_its_anchor_when_the_agent_leaves_out_the_turns_before_it():
    whole, shortened = transcript_of(1, 2, 3), transcript_of(2, 3)
    anchors = [Branch(whole).anchor(mark) for mark in whole.marks]
    known = anchors_after_gaps(shortened, list(whole.marks), anchors)
    assert Branch(shortened, known).contains(anchors[-1])
    assert not Branch(shortened).contains(anchors[-1])


def test_histories_that_differ_only_in_a_time_that_the_user_typed_can_be_told_apart():
    def names(time):
        messages = [user(f"Book the room for {time}."), Message("assistant", "Done.")]
        return names_of_timed_messages(history_of(messages).transcript)

    assert names("10:00") == names("10:00")
    assert names("10:00") != names("11:00")


def test_a_clock_in_the_middle_of_a_long_message_does_not_change_an_anchor():
    def anchor(time):
        messages = [user(f"{lines(500)}\nIt is {time}.\n{lines(500)}"), Message("assistant", "Done.")]
        return Branch(history_of(messages).transcript).newest_anchor

    assert anchor("10:00") == anchor("10:30")
