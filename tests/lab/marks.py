"""Which of a live test's cases CI runs."""

import pytest


def slow_except(in_ci, names):
    return [name if name in in_ci else pytest.param(name, marks=pytest.mark.slow) for name in names]
