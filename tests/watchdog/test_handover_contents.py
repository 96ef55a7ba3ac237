"""What a handover says of files, edits, failures and the dialogue."""

from lab.neutral import exchange, lines, reads, user
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.prompts import GAP, RULES, WRITTEN


def handover_after(fitted, steps, profile):
    """Return the handover of a history that begins with these steps."""
    messages = [user("Go."), *steps, *reads(4500, 4500, 4500, 200)]
    return fitted(messages, window=16000, profile=profile, may_fold=False).view()[0].text


def test_a_file_that_was_named_in_two_ways_is_listed_once(fitted):
    steps = [
        message for path in ("/repo/src/lex.py", "src/lex.py") for message in exchange("read", {"path": path}, "x")
    ]
    handover = handover_after(fitted, steps, "pi")
    assert "src/lex.py" in handover
    assert "/repo/" not in handover


def test_a_path_in_double_quotes_is_listed_whole(fitted):
    handover = handover_after(fitted, exchange("bash", {"command": 'echo x > "my notes.txt"'}, ""), "pi")
    assert "changed: my notes.txt\n" in handover


def test_the_text_of_each_file_in_a_patch_is_kept(fitted):
    texts = {
        path: f"def {path[0]}():\n    return 'a line of {path} that is long enough to be worth keeping'"
        for path in ("a.py", "b.py")
    }
    added = "".join(f"*** Add File: {path}\n+" + text.replace("\n", "\n+") + "\n" for path, text in texts.items())
    result = "Success. Updated the following files:\nA a.py\nA b.py"
    steps = exchange("apply_patch", {"input": f"*** Begin Patch\n{added}*** End Patch"}, result)
    handover = handover_after(fitted, steps, "codex")
    for path, text in texts.items():
        assert f"{WRITTEN.format(path=path)}\n{text}" in handover


def test_words_with_which_the_user_rejected_a_call_name_that_call(fitted):
    result = "The user rejected permission to use this specific tool call with the following feedback: Keep it."
    handover = handover_after(fitted, exchange("bash", {"command": "rm -r build"}, result), "opencode")
    assert "# The user wrote, refusing rm -r build\nKeep it." in handover


def test_a_mark_stands_where_some_of_the_dialogue_is_left_out(fitted):
    tasks = [(user(f"Task {n}: {lines(50)}"), Message("assistant", f"Answer {n}: {lines(50)}")) for n in range(33)]
    messages = [*(message for task in tasks for message in task), user("Go on.")]
    handover = fitted(messages, may_fold=False).view()[0].text
    assert GAP in handover
    assert f"{GAP}\n\n{GAP}" not in handover


def test_rules_that_the_agent_added_to_a_message_are_kept(fitted):
    steps = [Message("assistant", "Ready."), user("<system-reminder>Indent with tabs.</system-reminder>\nBegin.")]
    assert f"{RULES}\nIndent with tabs." in handover_after(fitted, steps, "opencode")


def test_an_editors_view_of_a_file_counts_as_a_read(fitted):
    steps = exchange("str_replace_editor", {"command": "view", "path": "lex.py"}, "x = 1")
    assert "Read: lex.py" in handover_after(fitted, steps, "cautious")


def test_the_calls_of_the_task_in_hand_are_listed(fitted):
    steps = exchange("bash", {"command": "grep -c lex main.py"}, "3")
    assert "- grep -c lex main.py" in handover_after(fitted, steps, "pi")


def test_the_users_latest_message_stays_whole_although_it_is_long(fitted):
    task = lines(1200, "requirement")
    assert task in fitted([user(task), *reads(1000, 1000, 100)], may_fold=False).view()[0].text
