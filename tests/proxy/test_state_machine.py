"""All that can happen to a conversation, in any order and with the default settings. `lab/machine` has the parts."""

import pytest

from lab.machine import rules


@pytest.mark.idle
@pytest.mark.outage
@pytest.mark.timeout(600)
def test_features_that_meet_lose_nothing():
    rules.run(stories=7, steps=12, first_seed=1)
