"""Runs the named benchmarks, or all, and exits 1 if a target is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from lab.install import Missing
from lab.product import LCS, users_variables

OF_THE_PROXY = [
    "latency",
    "stream",
    "memory",
    "screenshots",
    "texts",
    "unseen",
    "status",
    "statusline",
    "soak",
    "night",
    "machine",
    "recorded",
]
ON_LLAMA_SERVER = ["amplification", "hybrid", "idle", "opening", "warm_start"]
BENCHMARKS = OF_THE_PROXY + ON_LLAMA_SERVER
ONLY_BY_NAME = ["habits", "rescues", "loops", "retention", "templates", "tool_calls"]
OPTIONS = {
    "habits": ["upstream", "recordings", "only"],
    "rescues": ["only"],
    "night": ["only", "lcs"],
    "loops": ["recordings", "only"],
    "retention": ["upstream", "model", "only"],
    "recorded": ["recordings", "prompts", "only", "lcs"],
    "templates": ["templates"],
    "warm_start": ["only"],
    "tool_calls": ["tools", "upstream", "only"],
}


def arguments():
    known = BENCHMARKS + ONLY_BY_NAME
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; a folder may follow recorded or loops"
    )
    parser.add_argument(
        "--upstream", metavar="URL", help="for habits, retention and tool_calls: your own model's server"
    )
    parser.add_argument("--model", help="for retention: its name, if the server has several")
    parser.add_argument("--prompts", metavar="FOLDER", help="for recorded: write each compacted prompt there")
    parser.add_argument("--templates", metavar="FOLDER", help="for templates: chat templates to try")
    parser.add_argument("--tools", metavar="FOLDER", help="for tool_calls: real tool lists")
    parser.add_argument("--only", metavar="REGEX", default="", help='run only what matches, as "pi.* 32k$"')
    parser.add_argument(
        "--lcs", metavar="COMMAND", default=LCS, help="for recorded and night: another lcs, as a baseline"
    )
    given = parser.parse_intermixed_args()
    given.recordings = None
    for before, name in pairwise(given.names):
        if before in ("recorded", "loops", "habits") and name not in known:
            given.recordings = name
    given.names = [name for name in given.names if name != given.recordings]
    if unknown := set(given.names) - set(known):
        parser.error(f"No such benchmark: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    return given


def main():
    given = arguments()
    for name in users_variables():
        del os.environ[name]
    missed = False
    for name in given.names or BENCHMARKS:
        options = {option: getattr(given, option) for option in OPTIONS.get(name, [])}
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LITTLE_CODER_STATE_DIR"] = f"{folder}/state"
            try:
                for figure, met in importlib.import_module(f"bench.{name}").measure(Path(folder), **options):
                    print(f"{'ok' if met else 'MISSED':7}{figure}", flush=True)
                    missed |= not met
            except Missing as reason:
                print(f"skipped {name}: {reason}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
