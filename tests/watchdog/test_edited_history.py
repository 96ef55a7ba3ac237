"""What is said of a cache miss when the agent edits a message that a handover hides."""

from lab.neutral import reads, user
from littlecoder_status.watchdog.cache.cache_miss import Sent, change_between
from littlecoder_status.watchdog.messages import Prompt


def test_the_cause_is_the_agents_edit_and_not_the_handover_that_it_changed(fitted):
    steps = reads(1000, 1000, 1000, 200)
    histories = [fitted([user(task), *steps], may_fold=False) for task in ("Fix the lexer.", "Fix the parser.")]
    before, now = (Sent(Prompt(history.view()), history.handover, tokens=100, at=0) for history in histories)
    assert change_between(before, now) == (
        "message",
        "An earlier message was edited or removed, from before a compaction.",
    )
