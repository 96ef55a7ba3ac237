"""All that can happen to a conversation, in any order and with the default settings. `lab/machine` has the parts."""

import pytest

from lab.machine import rules


@pytest.mark.idle
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", [1, 2])
def test_features_that_meet_lose_nothing(seed):
    rules.run(stories=6, steps=15, first_seed=seed)
