"""A handover quotes the text that the model wrote last, while that is known to hold."""

import pytest

from lab.neutral import exchange, history_of, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.handover.handover import folded
from littlecoder_status.watchdog.messages import Message


def answer(text):
    return Message("assistant", text)


def task(name, *steps):
    return [user(f"Do the {name} task."), *steps, answer(f"The {name} task is done.")]


def edit(path, old, new):
    return exchange("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}, "Successfully replaced text.")


CODE = "def total(cart):\n    prices = [item.price for item in cart]\n    return sum(prices)"


@pytest.mark.parametrize(
    ("later", "shown"),
    [
        ([], CODE),
        (edit("cart.py", "sum(prices)", "round(sum(prices), 2)"), CODE.replace("sum(prices)", "round(sum(prices), 2)")),
        (edit("other.py", "sum(prices)", "0"), CODE),
        (edit("cart.py", "    return sum(prices)\n\ndef tax(", "def tax("), None),
        (exchange("write", {"path": "cart.py", "content": "pass"}, "Successfully wrote 4 bytes"), None),
        (exchange("bash", {"command": "sed -i s/price/cost/ cart.py"}, "(no output)"), None),
    ],
    ids=["untouched", "edited within", "another file", "overlapped", "overwritten", "changed by a command"],
)
def test_text_that_the_model_wrote_stays_in_view_only_while_it_is_known_to_hold(later, shown):
    messages = [*task("first", *edit("cart.py", "pass", CODE), *later), user("Now do the next task.")]
    text = folded(history_of(messages, "pi"), len(messages) - 1, 4000).handover.text
    if shown:
        assert f"{prompts.WRITTEN.format(path='cart.py')}\n{shown}\n\n" in text
    else:
        assert "def total" not in text


def test_text_that_an_edit_in_view_has_changed_is_not_quoted():
    messages = [
        *task("first", *edit("cart.py", "pass", CODE)),
        user("Now do the next task."),
        *edit("cart.py", "sum(prices)", "0"),
    ]
    assert "def total" not in folded(history_of(messages, "pi"), 4, 4000).handover.text
