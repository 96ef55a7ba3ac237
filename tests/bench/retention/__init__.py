"""What a real model still knows of its run after a compaction. The method is in tests/bench/README.md."""

import re
import sys
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from lab import install
from lab.llama import Llama
from lab.product import LCS

from .model import Model
from .replay import RUNS, replay

TOPICS = ["constraints", "plan", "steps", "output", "next step", "repeated", "follow-up", "new task"]
AS_GOOD_AS_ENDLESS = ["constraints", "plan", "steps", "follow-up", "new task"]


def measure(folder, upstream, model, only):
    conditions = {
        "endless": (None, {}),
        "summary": (LCS, {"LITTLE_CODER_COMPACT_WITH": "summary"}),
        "auto": (LCS, {}),
    }
    scores = {name: Counter() for name in conditions}
    with ExitStack() as stack:
        if not upstream:
            flags = ["-m", install.model(capable=True), "-t", 2, "-fa", "off"]
            flags += ["--chat-template-file", Path(__file__).with_name("template.jinja")]
            upstream = stack.enter_context(closing(Llama(16384, *flags))).url
        for name, run in RUNS.items():
            for condition, (command, settings) in conditions.items():
                if not re.search(only, f"{name} {condition}"):
                    continue
                state = {"LITTLE_CODER_STATE_DIR": str(folder / name / condition)}
                score = replay(run, Model(upstream, model), command, settings | state)
                print(f"       {name} ({run['use']}), {condition}: {dict(score)}", file=sys.stderr, flush=True)
                scores[condition].update(score)
    for condition, score in scores.items():
        figures = ", ".join(f"{topic} {score[topic]}" for topic in TOPICS)
        if score:
            yield f"retention, {condition}: {figures}", condition != "auto" or keeps_up(score, scores["endless"])


def keeps_up(score, endless):
    is_as_good = all(score[topic] >= endless[topic] for topic in AS_GOOD_AS_ENDLESS)
    return is_as_good and score["output"] >= endless["output"] / 2 and not score["repeated"]
