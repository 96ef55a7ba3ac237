"""Says which of a test's cases run at every commit."""

import pytest


def slow_except(in_ci, names):
    return [name if name in in_ci else pytest.param(name, marks=pytest.mark.slow) for name in names]
