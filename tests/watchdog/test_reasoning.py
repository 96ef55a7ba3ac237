"""Old reasoning is shortened before anything else, and never emptied."""

from dataclasses import replace

import pytest

from lab.neutral import lines, reads, user
from littlecoder_status.watchdog.history.thoughts import last_thought
from littlecoder_status.watchdog.messages import Message, size_of

NEXT = "So I will read the source of the parser next."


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
    *old, newest = [message.reasoning for message in view if message.calls]
    assert newest == lines(1000, "thought")
    assert old == ["\n".join(newest.splitlines()[-2:])] * 14
    assert not model.asked


@pytest.mark.parametrize(
    "form", ["<think>{}</think>\nI read.", "{}\n</think>\n\nI read.", "{}</think>I read.", "{}\n</think>"]
)
def test_reasoning_that_stands_in_the_text_goes_first_too(fitted, model, form):
    thought = f"{lines(400)}\n{NEXT}"
    steps = [replace(step, text=form.format(thought)) if step.calls else step for step in reads(*[50] * 8)]
    view = fitted([user("Go."), *steps]).view()
    assert [message.text for message in view if message.calls] == [form.format(NEXT)] * 7 + [form.format(thought)]
    assert view[2::2] == steps[1::2]
    assert not model.asked


def test_none_of_sixty_steps_is_left_without_a_thought(fitted):
    messages, history = [user("Go.")], None
    for _ in range(60):
        messages += thinking(reads(400), 400)
        history = fitted(messages, 32768, after=history)
    thoughts = [message.reasoning for message in history.view() if message.calls]
    assert len(thoughts) == 60
    assert all(thoughts)
    assert len(thoughts[0]) < 100


@pytest.mark.parametrize(
    ("reasoning", "left"),
    [
        (f"The test fails. {NEXT}", NEXT),
        (f"The test fails. {NEXT} Okay.", f"{NEXT} Okay."),
        ("测试失败了。所以我接下来要读一下解析器的源代码。", "所以我接下来要读一下解析器的源代码。"),
        ("Hm.", "Hm."),
        ("x" * 500, "x" * 200),
    ],
)
def test_what_is_left_of_a_thought_is_its_end(reasoning, left):
    assert last_thought(Message("assistant", reasoning=reasoning)) == left


def test_reasoning_that_the_template_leaves_out_needs_no_batches(fitted, model):
    async def count(view):
        return size_of(replace(message, reasoning="") for message in view) // 4

    model.count = count
    tasks = [message for n in range(20) for message in task(n, *thinking(reads(50), 3000))]
    fitted([*tasks, user("Go on.")], is_manual=True)
    assert len(model.asked) == 1
