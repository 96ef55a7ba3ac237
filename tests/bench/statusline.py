"""One whole process for one render, ours and ccstatusline's in turn."""

import subprocess
import time
from pathlib import Path
from statistics import median

from lab.homes import throwaway
from lab.product import LCS


def measure(folder):
    given = (Path(__file__).parent.parent / "cases/statusline.json").read_bytes()
    environment = throwaway(folder / "home", "ccstatusline")

    def render(*command):
        start = time.perf_counter()
        assert subprocess.check_output(command, input=given, env=environment, cwd=folder, stderr=subprocess.DEVNULL)
        return (time.perf_counter() - start) * 1000

    rounds = [(render(LCS, "statusline"), render("ccstatusline")) for _ in range(22)][2:]
    ours, theirs = map(median, zip(*rounds, strict=True))
    yield (
        f"statusline: {ours:.1f} ms; ccstatusline {theirs:.0f} ms; {theirs / ours:.1f}x as fast (target 10x)",
        theirs >= 10 * ours,
    )
