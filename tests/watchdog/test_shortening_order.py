"""What is shortened first when no compaction can make a request fit."""

import asyncio

from lab.neutral import history_of, lines, reads, user
from littlecoder_status.watchdog.handover.handover import rewritten
from littlecoder_status.watchdog.ladder.need import Need
from littlecoder_status.watchdog.ladder.shorten import shorten_what_is_old
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.window import Window


def test_the_newest_message_stays_whole_while_old_ones_are_shortened(model):
    messages = [user(lines(3000, "old")), Message("assistant", "Noted."), user(lines(3000, "new"))]

    async def collect():
        return [offer async for offer in shorten_what_is_old(history_of(messages), Need(Window(4000, 80)), model)]

    old, _, new = asyncio.run(collect())[-1].history.view()
    assert len(old.text) < len(messages[0].text)
    assert new.text == messages[-1].text


def test_the_smallest_handover_still_has_some_of_the_users_latest_message(fitted):
    history = fitted([user(lines(300, "requirement")), *reads(1000, 1000, 1000, 100)], may_fold=False)
    assert "# The user wrote" in rewritten(history, 0, is_strict=True).handover.text
