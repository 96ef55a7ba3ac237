"""What a real model still knows of its run after a compaction. The method is in docs/retention.md."""

import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from lab import install
from lab.llama import Llama
from lab.product import LCS

from .model import Model
from .replay import RUNS, replay

FIRST_RELEASE = "3284304"
TOPICS = ["constraints", "plan", "steps", "output", "next step", "repeated"]


def first_release():
    """Its `lcs`, installed from this repository's history."""
    folder, root = install.CACHE / FIRST_RELEASE, Path(__file__).parents[3]
    if not (folder / "bin/lcs").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", f"git+{root.as_uri()}@{FIRST_RELEASE}"], check=True)
    return str(folder / "bin/lcs")


def measure(folder, upstream=None, model=None):
    conditions = {
        "endless": (None, {}),
        FIRST_RELEASE: (first_release(), {}),
        "summary": (LCS, {"LITTLE_CODER_COMPACT_WITH": "summary"}),
        "auto": (LCS, {}),
    }
    scores = {name: Counter() for name in conditions}
    with ExitStack() as stack:
        if not upstream:
            flags = ["-m", install.model(capable=True), "-t", 2, "-fa", "off"]
            flags += ["--chat-template-file", Path(__file__).with_name("template.jinja")]
            upstream = stack.enter_context(closing(Llama(8192, *flags))).url
        for name, run in RUNS.items():
            for condition, (command, settings) in conditions.items():
                state = {"LITTLE_CODER_STATE_DIR": str(folder / name / condition)}
                score = replay(run, Model(upstream, model), command, settings | state)
                print(f"       {name} ({run['use']}), {condition}: {dict(score)}", file=sys.stderr, flush=True)
                scores[condition].update(score)
    for condition, score in scores.items():
        figures = ", ".join(f"{topic} {score[topic]}" for topic in TOPICS)
        yield f"retention, {condition}: {figures}", condition != "auto" or meets_the_target(score, scores["endless"])


def meets_the_target(score, endless):
    keeps_up = all(score[topic] >= endless[topic] for topic in ("constraints", "plan", "steps"))
    return keeps_up and score["output"] >= endless["output"] / 2 and not score["repeated"]
