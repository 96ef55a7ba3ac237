"""The sums of a response's token counts."""

import pytest

from littlecoder_status.watchdog.meter import Progress, Usage


def test_the_context_counts_every_kind_of_token():
    usage = Usage(input=1, output=20, cache_read=300, cache_write=4000)
    assert usage.prompt == 4301
    assert usage.context == 4321


@pytest.mark.parametrize(("cache_write", "fresh"), [(None, 200), (50, 150)])
def test_an_input_that_includes_the_cache_is_corrected(cache_write, fresh):
    usage = Usage(input=1000, cache_read=800, cache_write=cache_write)
    usage.take_the_cache_out_of_the_input()
    assert usage.input == fresh
    assert usage.prompt == 1000


@pytest.mark.parametrize(("done", "seconds_left"), [(0, None), (100, 6)])
def test_the_time_left_is_known_once_something_is_read(done, seconds_left):
    assert Progress(done, total=400, seconds=2).seconds_left == seconds_left
