"""What a drop takes out of old steps, and what it spares."""

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped

SPARED = 2000


def after_a_drop(steps, profile="cautious"):
    """The steps as the model reads them once they are old."""
    history = history_of([user("Go."), *steps, *reads(1000, 10)], profile)
    return with_old_steps_dropped(history, SPARED).view()[1 : len(steps) + 1]


def read(path, tokens=200):
    return exchange("read", {"path": path}, lines(tokens, path))


def edit(path):
    return exchange("edit", {"path": path}, f"Successfully replaced 1 block in {path}.")


def plan(subject):
    todos = [{"content": f"{subject} part {n} of the parser", "status": "pending"} for n in range(12)]
    return exchange("todowrite", {"todos": todos}, "Noted.")


def test_a_drop_spares_the_file_that_was_changed_last():
    earlier = read("a.py")
    in_hand = read("b.py")
    shown = after_a_drop([*earlier, *edit("a.py"), *in_hand, *edit("b.py")], "pi")
    assert in_hand[1] in shown
    assert earlier[1] not in shown


def test_the_file_in_hand_is_spared_newest_first_and_within_the_room():
    older = read("a.py", 300)
    newer = read("a.py", 300)
    shown = after_a_drop([*older, *newer, *edit("a.py")], "pi")
    assert newer[1] in shown
    assert older[1] not in shown


def test_a_drop_spares_the_latest_plan_and_no_earlier_one():
    earlier = plan("Read")
    latest = plan("Write")
    shown = after_a_drop([*earlier, *latest])
    assert shown[2:] == latest
    assert shown[0].calls[0].parsed() == {"todos": earlier[0].calls[0].parsed()["todos"][:1]}


def test_a_drop_spares_what_was_put_to_the_user():
    proposal = exchange("exit_plan_mode", {"plan": lines(200)}, "Approved.")
    assert after_a_drop(proposal) == proposal


def test_a_drop_spares_what_the_model_has_not_read():
    messages = [user("Go."), *reads(1000, 1000)]
    shown = with_old_steps_dropped(history_of(messages), 0).view()
    assert shown[2] != messages[2]
    assert shown[-1] == messages[-1]


def test_a_drop_spares_the_newest_bytes():
    messages = [user("Go."), *reads(300, 300, 10)]
    shown = with_old_steps_dropped(history_of(messages), SPARED).view()
    assert shown[2] != messages[2]
    assert shown[3:] == messages[3:]
