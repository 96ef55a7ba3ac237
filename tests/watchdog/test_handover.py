"""What a handover tells the model of the hidden turns, and of what is still to do."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.handover.handover import folded, for_another_conversation, handed_over, rewritten
from littlecoder_status.watchdog.messages import Message

ENDLESS = 10**9


def answer(text):
    return Message("assistant", text)


def task(name, *steps):
    return [user(f"Do the {name} task."), *steps, answer(f"The {name} task is done.")]


def text_of(history):
    return "\n\n".join(message.text for message in history.view())


def summarised_and_folded(tail):
    """The summary is written in the first of three tasks, and a fold hides all but the `tail` last messages."""
    messages = [*task("first", *reads(50, 50)), *task("second", *reads(50)), *task("third", *reads(50, 50))[:-1]]
    early = handed_over(history_of(messages[:5]), 3, "No file has been changed yet.", 4000)
    return folded(history_of(messages).with_handover(early.handover), len(messages) - tail, 4000)


def plan(*entries):
    return exchange("todowrite", {"todos": [{"content": entry, "status": "pending"} for entry in entries]}, "Saved.")


def test_the_head_never_calls_a_message_the_latest():
    history = summarised_and_folded(tail=5)
    assert not re.search("latest|current|in hand|now", history.handover.text[: history.handover.head])
    assert text_of(history).count("# The user's next message\n\nDo the third task.") == 1


def test_the_end_names_the_task_in_hand_if_its_message_is_hidden():
    end = summarised_and_folded(tail=2).handover.text.partition(prompts.END_OF_THE_RECORD)[2]
    assert prompts.THE_TASK_GOES_ON.format(message="Do the third task.") in end


def test_a_task_that_ends_below_the_handover_is_not_called_the_one_in_hand():
    assert summarised_and_folded(tail=6).handover.text.endswith(
        prompts.THE_TASK_IS_BELOW.format(message="Do the third task.")
    )


@pytest.mark.parametrize("is_written_again", [False, True])
def test_a_summary_is_dated_by_its_place(is_written_again):
    history = summarised_and_folded(tail=5)
    text = (rewritten(history, 4000) if is_written_again else history).handover.text
    assert "later turns may have overtaken it" in prompts.SUMMARY
    in_order = ["Do the first", f"{prompts.SUMMARY}\nNo file has", "first task is done", "Do the second"]
    assert sorted(in_order, key=text.index) == in_order


@pytest.mark.parametrize("is_in_view", [False, True])
def test_a_plan_that_the_model_has_emptied_is_gone(is_in_view):
    messages = [user("Port it."), *plan("port the parser"), user("No, forget that."), *plan(), *reads(50)]
    assert "port the parser" not in folded(history_of(messages), 4 if is_in_view else 6, 4000).handover.text


def test_a_plan_from_before_the_latest_message_is_marked_as_older():
    messages = [user("Port it."), *plan("port the parser"), *exchange("todowrite", {"command": "view"}, "…")]
    assert f"{prompts.PLAN}\n- [pending] port" in folded(history_of([*messages, *reads(50)]), 5, 4000).handover.text
    later = folded(history_of([*messages, user("No, fix the docs.")]), 5, 4000).handover.text
    assert f"{prompts.OLDER_PLAN}\n- [pending] port" in later


@settings(max_examples=40)
@given(
    sizes=st.lists(st.integers(1, 900) | st.sampled_from([322, 348, 666, 692, 7000]), min_size=2, max_size=14),
    has_a_summary=st.booleans(),
)
def test_with_endless_room_everything_is_whole(sizes, has_a_summary):
    texts = [(f"text {n} of the dialogue\n" * size)[: size - 1] + "." for n, size in enumerate(sizes)]
    messages = [Message("assistant" if n % 2 else "user", text) for n, text in enumerate(texts)]
    entries = [f"entry {n} " * 20 for n in range(sizes[0] % 30 + 1)]
    history = history_of([messages[0], *plan(*entries), *messages[1:], *reads(10)])
    start = len(history.messages) - 2
    written = handed_over(history, start, "A summary.", ENDLESS) if has_a_summary else folded(history, start, ENDLESS)
    assert all(text.strip() in written.handover.text for text in [*texts, *entries])
    assert not any(mark in written.handover.text for mark in [prompts.SHORTENED, "Left out", "left out"])


def test_a_finished_task_lists_its_actions_and_quotes_no_output():
    commit = exchange("bash", {"command": "git commit -am 'Check the index'"}, "[main 3fa8] Check the index")
    expected_error = exchange("bash", {"command": "python -c 'import app; app.get(9)'"}, "IndexError: no row 9")
    looks = [message for n in range(30) for message in exchange("bash", {"command": f"git log -{n}"}, "3fa8")]
    messages = [*task("first", *commit, *looks, *expected_error), user("Now do the next task.")]
    text = folded(history_of(messages, "pi"), len(messages) - 1, 4000).handover.text
    assert "Ran: git commit -am 'Check the index'" in text
    assert "IndexError" not in text
    assert "git log" not in text


def test_a_command_that_still_runs_is_known_many_tasks_later():
    header = "Chunk ID: a1\nWall time: 1 seconds\nProcess running with session ID 41\nOutput:\n"
    messages = task("first", *exchange("exec_command", {"cmd": "npm run dev"}, header))
    messages += [*(message for n in range(40) for message in task(n)), user("Now do the next task.")]
    text = handed_over(history_of(messages, "codex"), len(messages) - 1, "A summary.", 500).handover.text
    assert f"{prompts.RUNNING}\n- npm run dev: session ID 41" in text


def test_a_handover_for_another_conversation_leaves_out_what_any_session_sends():
    opening = user(f"<system-reminder>\n{lines(500, 'folder')}\n</system-reminder>\nFix the parser.")
    skill = exchange("skill", {"skill": "review"}, "Read the diff twice.")
    text = for_another_conversation(history_of([opening, *skill, answer("Fixed.")], "qwen-code"), "A summary.", ENDLESS)
    assert all(part in text for part in ["Fix the parser.", "Read the diff twice.", "Fixed.", "A summary."])
    assert "folder" not in text
    assert "Left out" not in text
