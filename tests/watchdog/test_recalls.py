"""What the model gets back of text that is hidden."""

import pytest

from lab.neutral import exchange, history_of, lines, user
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped
from littlecoder_status.watchdog.recall.recall import with_recalls
from littlecoder_status.watchdog.window import Window

WINDOW = Window(8000, compact_at=80)


def recalled(messages, *, is_dropped=True):
    history = history_of([user("Go."), *messages])
    if is_dropped:
        history = with_old_steps_dropped(history, spared=0)
    return with_recalls(history, WINDOW, system="")


def test_a_recall_brings_the_hidden_line():
    read = exchange("read", {"path": "a.py"}, f"{lines(500)}\nwhimbrel_port = 4117")
    history = recalled([*read, *exchange("bash", {"command": "lcs recall whimbrel"}, "The shell's answer.")])
    assert "4117" not in history.view()[2].text
    assert "whimbrel_port = 4117" in history.view()[-1].text
    assert history.whole(4).text == history.shown(4).text, "a later cut starts from our answer"


@pytest.mark.parametrize("is_dropped", [True, False])
def test_an_unchanged_file_is_given_again_only_if_its_first_read_is_hidden(is_dropped):
    first = exchange("read", {"path": "a.py"}, lines(500))
    second = exchange("read", {"path": "a.py"}, "File unchanged since the last read.")
    expected = first if is_dropped else second
    assert recalled([*first, *second], is_dropped=is_dropped).view()[-1].text == expected[1].text
