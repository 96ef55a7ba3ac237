"""Which words recall searches for, and where."""

import pytest

from lab.neutral import exchange, history_of, lines, user
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped
from littlecoder_status.watchdog.recall.recall import with_recalls
from littlecoder_status.watchdog.recall.search import Source, matches
from littlecoder_status.watchdog.window import Window


@pytest.mark.parametrize(("query", "found"), [("what is the port", [1]), ("what is this", [0])])
def test_filler_words_count_only_in_a_query_that_has_no_others(query, found):
    source = Source.of("output", "what is the weather\nport = 7413", age=1)
    assert [match.line for match in matches(query, [source])] == found


def test_the_hidden_arguments_of_a_call_are_searched():
    write = exchange(
        "write", {"path": "a.py", "content": f"{lines(500)}\nwhimbrel_port = 4117\n{lines(500)}"}, "Written."
    )
    recall = exchange("bash", {"command": "lcs recall whimbrel"}, "")
    history = with_old_steps_dropped(history_of([user("Go."), *write, *recall]), spared=0)
    assert "4117" not in history.view()[1].calls[0].arguments
    assert "whimbrel_port = 4117" in with_recalls(history, Window(8000, 80), system="").view()[-1].text
