"""The watchdog is pure, so these tests need no server: a model here counts four bytes as a token."""

import asyncio

import pytest

from littlecoder_status.watchdog.fitting import Fitting, Wishes
from littlecoder_status.watchdog.handover import Brief
from littlecoder_status.watchdog.history import History
from littlecoder_status.watchdog.messages import size_of
from littlecoder_status.watchdog.model import Reply
from littlecoder_status.watchdog.profiles import CAUTIOUS
from littlecoder_status.watchdog.transcript import Transcript
from littlecoder_status.watchdog.window import Window


class Model:
    def __init__(self):
        self.reply, self.asked = Reply("The parser drops comments in lex()."), []

    async def count(self, view):
        return size_of(view) // 4

    async def render(self, view):
        return None

    async def summarise(self, view, output_limit):
        self.asked.append(view)
        return self.reply


class Journal:
    def keep(self, before, after, *, counts_as_compaction):
        pass

    def compacted(self, method, reason, before, after):
        pass

    def summary_failed(self, why):
        self.why = why


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def climb(model):
    """Takes steps of the ladder in a window of 4,000 tokens, and gives the result."""

    async def take(messages, steps, state, wishes):
        window, history = Window(4000, 80), History(Transcript(messages, CAUTIOUS, has_tools=True))
        job = Fitting(history, window, state, Brief(Brief.usual_budget(window)), wishes, model, Journal())
        job.used = await job.size_of(history)
        for step in steps:
            await step(job)
        return job

    return lambda messages, *steps, state="armed", **wishes: asyncio.run(take(messages, steps, state, Wishes(**wishes)))
