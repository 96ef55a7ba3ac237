"""The long run of the state machine in `lab/machine`, which does all that can happen to a conversation."""

import sys
import traceback

from lab.machine import rules
from lab.machine.prompt import Fault

SEEDS, STORIES_PER_SEED, STEPS = range(100, 112), 8, 20


def measure(_):
    stories, faults = [], 0
    for seed in SEEDS:
        try:
            rules.run(stories=STORIES_PER_SEED, steps=STEPS, first_seed=seed, on_end=stories.append)
        except Fault as fault:
            faults += 1
            print(*traceback.format_exception_only(fault), sep="", file=sys.stderr, flush=True)
    yield (
        f"machine: {sum(map(len, stories))} moves in {len(stories)} stories, "
        f"faults with {faults} of {len(SEEDS)} seeds (target: none)",
        not faults,
    )
