"""Marks that say when and where a test runs."""

import sys

import pytest


def windows_lacks(what):
    """Return a mark that skips a test on Windows, and says what it needs."""
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows has no {what}.")


def slow_except(in_ci, names):
    return [name if name in in_ci else pytest.param(name, marks=pytest.mark.slow) for name in names]
