"""Fixtures for the tests of the commands."""

import pytest

from littlecoder_status.cli import ordering
from littlecoder_status.conversation.background import orders


@pytest.fixture(autouse=True)
def quick_orders(monkeypatch):
    monkeypatch.setattr(orders, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(ordering, "SECONDS_TO_TAKE_IT", 20)


@pytest.fixture
def stop(monkeypatch, proxy):
    def stop():
        proxy.close()
        monkeypatch.setattr(ordering, "SECONDS_TO_TAKE_IT", 0)

    return stop
