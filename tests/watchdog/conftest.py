"""The watchdog is pure, so these tests need no server: a model here counts four bytes as a token."""

import asyncio
from dataclasses import replace

import pytest

from lab.neutral import history_of
from littlecoder_status.watchdog.ladder import ladder
from littlecoder_status.watchdog.ladder.need import Need
from littlecoder_status.watchdog.messages import size_of
from littlecoder_status.watchdog.model import Reply
from littlecoder_status.watchdog.window import Window


class Model:
    last_read = None

    def __init__(self):
        self.reply, self.asked = Reply("The parser drops comments in lex()."), []

    async def count(self, view):
        return size_of(view) // 4

    async def render(self, view):
        return None

    async def summarise(self, view, output_limit):
        self.asked.append(view)
        return self.reply


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def fitted(model):
    """Gives the history that the ladder makes of these messages. `after` is what it made of fewer of them."""

    async def climb(history, need):
        async for change in ladder.fit(history, need, model):
            history = getattr(change, "history", history)
        return history

    def fitted(messages, window=4000, profile="cautious", after=None, pins=(), **need):
        history = replace(history_of(messages, profile), pins=pins)
        if after:
            history = history.with_stored(edit for edits in after.edits.values() for edit in edits)
            history = history.with_handover(after.handover) if after.handover else history
        return asyncio.run(climb(history, Need(Window(window, 80), **need)))

    return fitted
