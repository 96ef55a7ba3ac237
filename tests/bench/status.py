"""One whole process of `lcs status`, as tmux runs it."""

import os
import subprocess
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from lab.agent import Agent
from lab.product import Served, installed_from_the_wheel
from lab.scripted import Scripted
from lab.stand_in import StandIn


def measure(folder):
    lcs = installed_from_the_wheel()
    usual = {"XDG_STATE_HOME": str(folder), "LITTLE_CODER_STATE_DIR": ""}
    with closing(Scripted(StandIn(8192))) as server, closing(Served(server.url, **usual)) as served:
        Agent(served.url).ask("Go.")

    def milliseconds(*command):
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | usual, check=True, capture_output=True)
        return (time.perf_counter() - start) * 1000

    bare = [Path(lcs).with_name("python"), "-c", "import json, sqlite3"]
    rounds = [(milliseconds(lcs, "status", "--tmux"), milliseconds(*bare)) for _ in range(32)][2:]
    ours, baseline = map(median, zip(*rounds, strict=True))
    yield (
        f"lcs status: {ours:.0f} ms; a bare Python {baseline:.0f} ms; {ours / baseline:.1f}x (target 5x)",
        ours <= 5 * baseline,
    )
