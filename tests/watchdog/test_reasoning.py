"""Old reasoning is removed before anything else."""

from dataclasses import replace

from lab.neutral import lines, reads, user
from littlecoder_status.watchdog.messages import Message, size_of


def answer(text):
    return Message("assistant", text)


def task(name, *steps):
    return [user(f"Do the {name} task."), *steps, answer(f"The {name} task is done.")]


def thinking(steps, tokens):
    return [replace(step, reasoning=lines(tokens, "thought")) if step.calls else step for step in steps]


def test_a_fold_that_is_enough_leaves_the_task_in_hand_whole(fitted):
    compared = reads(400, 400, 400)
    history = fitted([*task("long", *reads(700, 700, 700)), user("Compare these three files."), *compared])
    assert history.view()[-6:] == compared
    assert history.start > 0


def test_old_reasoning_goes_first(fitted, model):
    steps = thinking(reads(*[50] * 15), 1000)
    view = fitted([user("Go."), *steps], window=18_000).view()
    assert [message.text for message in view[1:]] == [step.text for step in steps]
    assert [bool(message.reasoning) for message in view if message.calls] == [False] * 14 + [True]
    assert not model.asked


def test_reasoning_that_stands_in_the_text_goes_too(fitted):
    steps = [
        replace(step, text=f"<think>{lines(400)}</think>\nI read.") if step.calls else step for step in reads(*[50] * 8)
    ]
    assert [message.text for message in fitted([user("Go."), *steps]).view() if message.calls][:-1] == ["I read."] * 7


def test_reasoning_that_the_template_leaves_out_needs_no_batches(fitted, model):
    async def count(view):
        return size_of(replace(message, reasoning="") for message in view) // 4

    model.count = count
    tasks = [message for n in range(20) for message in task(n, *thinking(reads(50), 3000))]
    fitted([*tasks, user("Go on.")], is_manual=True)
    assert len(model.asked) == 1
