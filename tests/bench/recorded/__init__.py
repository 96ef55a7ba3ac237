"""Recordings of real runs, replayed through `lcs serve`. The method is in tests/bench/README.md."""

import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lab.install import Missing

from .replay import Job, replay

SECONDS_TO_READ_AGAIN = 8
VARIANTS = {
    "32k": (32768, False),
    "64k": (65536, False),
    "32k with reasoning": (32768, True),
    "64k with reasoning": (65536, True),
}


def measure(folder, recordings, prompts, only, lcs):
    if not recordings:
        raise Missing("the recordings are not part of the project. Name their folder: scripts/bench recorded FOLDER")
    jobs = defaultdict(list)
    for variant, (window, reasons) in VARIANTS.items():
        for path in sorted(Path(recordings).glob("*.json.xz")):
            name = f"{path.name.removesuffix('.json.xz')} {variant}"
            written_to = Path(prompts, name.replace(" ", "-")) if prompts else None
            if re.search(only, name):
                jobs[variant].append(Job(name, path, window, reasons, lcs, folder / name, written_to))
    if not jobs:
        raise Missing(f"{recordings} holds no recording (NAME.json.xz){' that matches --only' if only else ''}.")
    with ProcessPoolExecutor() as pool:
        running = {variant: [pool.submit(replay, job) for job in its_jobs] for variant, its_jobs in jobs.items()}
        for variant, futures in running.items():
            total = Counter()
            for job, future in zip(jobs[variant], futures, strict=True):
                print(f"       {job.name}: {described(future.result())}", file=sys.stderr, flush=True)
                total.update(future.result())
            yield f"recorded, {variant}: {described(total)}", not total["dead turns"] and not total["faults"]


def wait(figures):
    """The user waits for compactions, and for the model to read again what it needs for an edit."""
    return figures["seconds"] + SECONDS_TO_READ_AGAIN * (figures["edits"] - figures["edits in view"])


def described(figures):
    return (
        f"{figures['dead turns']} of {figures['turns']} turns got no answer, {figures['faults']} faults of lcs's own; "
        f"{figures['compactions']} compactions, {figures['summaries']} summaries, {figures['seconds']:.0f} s; "
        f"a wait of {wait(figures):.0f} s; "
        f"in view: {figures['answers in view']} of {figures['answers']} last answers, "
        f"{figures['edits in view']} of {figures['edits']} edits; "
        f"text added to {figures['messages added to']} of {figures['messages']} user messages; "
        f"{figures['suspect lines']} suspect lines; "
        f"{figures['taken for done']} of {figures['failed calls']} failed calls done"
    )
