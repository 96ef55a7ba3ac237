"""How the handover's room is shared."""

from littlecoder_status.watchdog.handover.budget import (
    SEPARATOR,
    Form,
    Keep,
    Rank,
    choose,
    choose_beside_the_essentials,
)


def keep(*forms):
    return Keep("thing", tuple(Form(rank, text) for rank, text in forms))


def room_for(*texts):
    return sum(len(text + SEPARATOR) for text in texts)


def test_of_equal_things_the_newer_are_kept_first():
    keeps = [keep((Rank.WORDS, text)) for text in ("one", "two", "six")]
    assert choose(keeps, room_for("two", "six")) == ["", "two", "six"]
    assert choose(keeps, room_for("two", "six") - 1) == ["", "", "six"]


def test_a_better_rank_comes_before_a_newer_thing():
    assert choose([keep((Rank.WORDS, "old")), keep((Rank.STEPS, "new"))], room_for("old")) == ["old", ""]


def test_each_thing_gets_its_short_form_before_any_gets_its_long_one():
    keeps = [keep((Rank.WORDS, "a"), (Rank.WORDS, "aaaa")), keep((Rank.WORDS, "b"), (Rank.WORDS, "bbbb"))]
    assert choose(keeps, room_for("bbbb")) == ["a", "b"]


def test_a_longer_form_costs_only_what_it_adds():
    assert choose([keep((Rank.GIST, "a"), (Rank.WORDS, "aaaa"))], room_for("aaaa")) == ["aaaa"]


def test_what_is_always_kept_needs_no_room():
    assert choose([keep((Rank.ALWAYS, "latest")), keep((Rank.ESSENTIAL, "pin"))], 0) == ["latest", ""]


def test_the_essentials_are_whole_and_take_none_of_the_room():
    keeps = [keep((Rank.ALWAYS, "a"), (Rank.ESSENTIAL, "aaaa")), keep((Rank.GIST, "b"))]
    assert choose_beside_the_essentials(keeps, 0) == ["aaaa", ""]
    assert choose_beside_the_essentials(keeps, room_for("b")) == ["aaaa", "b"]
