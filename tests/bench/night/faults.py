"""The faults of a night, and the turns at which they come."""

import itertools
import random
from dataclasses import dataclass

from lab.misbehaving import RUNAWAYS, STALLS

READS = 4
"""A task is this many reads, and then the answer."""
FIRST, LAST, NONE = "the first remedy", "the last remedy", "no remedy"
RUNAWAY_KINDS = {f"runaway in the {name}": say for name, say in RUNAWAYS.items()}
LOOPS = {"loop of one call": ["sh check.sh {task}"], "loop of two calls": ["sh check.sh {task}", "ls check.sh"]}
MAY_BE_MEANT = ("colon", "call in the text")
"""lcs has one remedy for these. If the model then does the same again, that counts as its answer."""


@dataclass(frozen=True)
class Fault:
    kind: str
    gives_way_to: str = FIRST
    step: int = 1

    def __str__(self):
        return f"{self.kind}, cured by {self.gives_way_to}"


def catalogue():
    """Return each kind of fault with each thing that it can give way to."""
    graded = [*RUNAWAY_KINDS, *STALLS, *LOOPS, "broken stream", "refused schema"]
    pairs = [(kind, remedy) for kind in graded for remedy in (FIRST, LAST, NONE)]
    pairs = [(kind, remedy) for kind, remedy in pairs if not (kind in MAY_BE_MEANT and remedy == LAST)]
    return pairs + [(kind, FIRST) for kind in ("end of the window", "refused connections", "loading")]


def planned(tasks, seed):
    """Return the fault of each task that has one. One turn in twenty has, and no fault comes twice before all have."""
    chance = random.Random(seed)
    pairs = catalogue()
    chance.shuffle(pairs)
    faulty = chance.sample(range(2, tasks + 1), tasks * (READS + 1) // 20)
    return {task: Fault(*pair, chance.randint(1, READS)) for task, pair in zip(faulty, itertools.cycle(pairs))}


SHORT_NIGHT = {
    2: Fault("reasoning alone", FIRST),
    3: Fault("runaway in the reasoning", FIRST),
    4: Fault("loop of one call", LAST),
    5: Fault("refused connections"),
    6: Fault("call in the reasoning", LAST),
    7: Fault("broken stream", FIRST),
    8: Fault("colon", FIRST),
    9: Fault("runaway in the call", LAST),
    10: Fault("loop of one call", NONE),
    11: Fault("runaway in the text", NONE),
}
"""Twelve tasks would have only three faults at that rate, so all but the first and the last have one."""
