"""The demo shows what its narration says."""

import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from lab import demo, install


def percentages(text):
    """Gives the share of the window on each status line."""
    return [float(share) for share in re.findall(r"([\d.]+)%/8\.2k", text)]


def scenes(shown, *narrations):
    """Gives the output that follows each of these narrations, up to the next one."""
    starts = [shown.index(f"# {narration}") for narration in narrations]
    assert starts == sorted(starts)
    return [shown[start:end] for start, end in pairwise([*starts, len(shown)])]


@pytest.mark.parametrize(
    "real", [pytest.param(True, marks=pytest.mark.live), pytest.param(False, marks=pytest.mark.slow)]
)
def test_the_demo_shows_the_main_job(tmp_path, real):
    if real:
        install.llama_server(), install.model()
    bare = {} if real else {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    shown = subprocess.check_output(
        [sys.executable, "-m", "lab.demo"], cwd=Path(__file__).parent, env=os.environ | bare, encoding="utf-8"
    )
    assert ("STAND-IN" in shown) == (not real)
    assert ("A real llama-server" in shown) == real
    assert "refused 0 " in shown
    reading, cut, drop, recall, summary, pause, rearm, rescue = scenes(
        shown,
        "The scripted agent reads",
        "It reads a file larger",
        "It goes on",
        "The model wants a dropped line",
        "The user asks for a summary",
        "The user pastes",
        "The user starts afresh",
        "The model's reasoning begins",
    )

    assert 70 < max(percentages(reading + cut)) < 80
    assert "Cut the result of read" in cut
    assert "Compacted" not in reading + cut
    before, after = re.search(r"from (\d+)% to (\d+)% of the window, by dropping old outputs", drop).groups()
    assert int(before) >= 80
    assert int(after) <= 55
    assert "keep_comments = false" in recall

    compacted, context = summary.split("$ lcs context")
    promised = int(re.search(r'Compacted ".*" from \d+% to (\d+)%', compacted)[1])
    after_the_message, after_the_read, *_ = percentages(summary.partition("Compacted")[2])
    assert after_the_message == pytest.approx(promised, abs=2)
    assert after_the_read == pytest.approx(promised + 100 * demo.READ_AFTER_THE_SUMMARY / demo.WINDOW, abs=3)
    assert "SCRIPTED SUMMARY" in context
    assert "no longer applies" not in shown

    assert "Paused automatic compaction" in pause
    assert "(paused)" in pause
    assert "(paused)" not in shown.partition(pause)[0]
    assert "rearmed" in rearm
    assert "(auto)" in rearm.partition("rearmed")[2]
    assert percentages(rearm)[-1] < 20

    assert "lcs had the model go on from before that" in rescue
    assert "which ends: I added the test." in rescue
