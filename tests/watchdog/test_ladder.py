"""Each rung of the ladder, in a window of 4,000 tokens."""

import pytest

from lab.neutral import exchange, lines, reads, user
from littlecoder_status.watchdog.messages import Message, size_of
from littlecoder_status.watchdog.model import Reply
from littlecoder_status.watchdog.prompts import NO_SUMMARY, REPLY_SHORTENED


def fits(history):
    return size_of(history.view()) // 4 <= 4000 - 256


def test_no_rung_touches_a_request_under_the_threshold(fitted):
    messages = [user("Go."), *reads(1000, 1000, 500)]
    assert fitted(messages).view() == messages


def test_a_summary_stands_for_all_but_the_recent_turns(fitted, model):
    messages = [user("Go."), *reads(1000, 1000, 1000, 200)]
    handover, *recent = fitted(messages, may_fold=False).view()
    assert model.reply.text in handover.text
    assert recent == messages[-2:]


def test_a_paused_watchdog_leaves_a_request_that_fits(fitted):
    messages = [user("Go."), *reads(1000, 1000, 1000, 200)]
    assert fitted(messages, state="paused").view() == messages


def test_a_failed_summary_changes_nothing(fitted, model):
    model.reply = Reply(error="out of memory")
    messages = [user("Go."), *reads(1000, 1000, 1000, 200)]
    assert fitted(messages, may_fold=False).view() == messages


def test_a_handover_without_a_summary_is_for_a_request_that_does_not_fit(fitted, model):
    model.reply = Reply(error="out of memory")
    history = fitted([user("Go."), *reads(1000, 1000, 1000, 1000)], may_fold=False)
    assert NO_SUMMARY in history.view()[0].text
    assert fits(history)


@pytest.mark.parametrize(
    ("call", "keeps_its_end"), [(("read", {"path": "a.py"}), False), (("bash", {"command": "pytest"}), True)]
)
def test_a_cut_keeps_a_files_start_and_a_commands_both_ends(fitted, call, keeps_its_end):
    cut = fitted([user("Go."), *exchange(*call, lines(5000))]).view()[-1].text
    assert "line 30 " in cut
    assert "line 31 " not in cut
    assert ("line 500 " in cut) == keeps_its_end


def test_a_shortened_call_keeps_its_path_and_holds_no_text_of_ours(fitted):
    history = fitted([user("Go."), *exchange("write", {"path": "a.py", "content": lines(12000)}, "ok")])
    *_, reply, result = history.view()
    assert (reply.text, reply.calls[0].parsed()["path"]) == ("", "a.py")
    kept, written = reply.calls[0].parsed()["content"].split("\n"), lines(12000).split("\n")
    assert (kept[0], kept[-1]) == (written[0], written[-1])
    assert set(kept) < set(written)
    assert result.text == f"{REPLY_SHORTENED}\nok"


def test_the_newest_message_keeps_both_ends(fitted):
    history = fitted([user(f"Explain this.\n{lines(9000)}\nBe brief.")])
    [shown] = history.view()
    assert shown.text.startswith("Explain this.")
    assert shown.text.endswith("Be brief.")
    assert fits(history)


def test_a_thousand_small_turns_at_once_go_behind_a_handover(fitted):
    history = fitted([user("Go."), Message("assistant", "Yes?"), *map(user, lines(10_000).split("\n"))])
    assert "line 1000 " in history.view()[0].text
    assert fits(history)
