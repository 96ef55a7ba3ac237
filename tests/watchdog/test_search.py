"""How recall ranks hidden lines, and when the model is told of it."""

import pytest

from lab.neutral import history_of, user
from littlecoder_status.watchdog.history.history import History
from littlecoder_status.watchdog.recall.search import Source, matches
from littlecoder_status.watchdog.transcript.transcript import Transcript


def found_lines(query, lines):
    return [match.line for match in matches(query, [Source.of("output", "\n".join(lines), age=1)])]


def test_a_line_beside_a_match_is_no_match():
    assert found_lines("port", ["before", "port", "after"]) == [1]


@pytest.mark.parametrize(("end", "best"), [(["port", "whimbrel"], 2), (["whimbrel", "port"], 3)])
def test_a_line_ranks_higher_beside_another_term(end, best):
    found = found_lines("whimbrel port", ["port", "other", *end])
    assert found.index(best) < found.index(0)


@pytest.mark.parametrize(("tools", "is_told"), [(("read", "bash"), True), (("read", "skill"), False)])
def test_only_a_model_with_a_shell_is_told_how_to_recall(tools, is_told):
    cautious = history_of([]).transcript.profile
    assert bool(History(Transcript([user("Go.")], cautious, tools)).recall_hint) == is_told
