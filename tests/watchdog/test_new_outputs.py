"""How the read-guard cuts outputs that the model has not read yet."""

import asyncio

from lab.neutral import history_of, reads, user
from littlecoder_status.watchdog.history.history import History
from littlecoder_status.watchdog.ladder import ladder
from littlecoder_status.watchdog.ladder.need import Need
from littlecoder_status.watchdog.prompts import RECALL_HINT, TOO_LARGE
from littlecoder_status.watchdog.transcript.transcript import Transcript
from littlecoder_status.watchdog.window import Window

MESSAGES = [user("Go."), *reads(9000)]


def changes_to_a_huge_output(model, **need):
    async def collect():
        history = History(Transcript(MESSAGES, history_of([]).transcript.profile, ("read", "bash")))
        return [change async for change in ladder.fit(history, Need(Window(4000, 80), **need), model)]

    return asyncio.run(collect())


def test_cutting_a_new_output_is_no_compaction(model):
    [change] = changes_to_a_huge_output(model, already_sent=len(MESSAGES) - 1)
    assert change.method is None


def test_the_cut_tells_the_model_how_to_recall_the_rest(model):
    [change] = changes_to_a_huge_output(model)
    assert TOO_LARGE in change.history.view()[-1].text
    assert RECALL_HINT in change.history.view()[-1].text


def test_nothing_is_cut_when_the_read_guard_is_off(model):
    changes = changes_to_a_huge_output(model, may_cut=False)
    assert not any(TOO_LARGE in change.history.view()[-1].text for change in changes)
