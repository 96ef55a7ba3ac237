"""Finds out whether a server counts cached tokens as input too, where its API means them to be apart."""

from enum import Enum, auto

from ..meter import Usage


class DoubleCount(Enum):
    NO = auto()
    LIKELY = auto()
    PROVEN = auto()


def double_count_in(usage: Usage, expected: float, at_most: int, doubted_before: int | None) -> DoubleCount:
    """Compare the usage with the prompt's expected and largest possible size.

    `doubted_before` is the input of the response before, if a double count was likely there.
    """
    if not usage.input or not usage.prompt or not usage.cache_read or usage.input < usage.cache_read:
        return DoubleCount.NO
    if abs(usage.prompt - expected) <= abs(usage.input - expected) or usage.prompt <= expected * 1.25:
        return DoubleCount.NO
    was_the_whole_prompt = doubted_before and abs(usage.cache_read - doubted_before) < doubted_before / 20
    return DoubleCount.PROVEN if usage.prompt > at_most or was_the_whole_prompt else DoubleCount.LIKELY
