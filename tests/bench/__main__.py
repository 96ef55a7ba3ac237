"""Runs the named benchmarks, or all, and exits 1 if a target is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from lab.install import Missing
from lab.product import users_variables

BENCHMARKS = ["latency", "stream", "memory", "status", "statusline", "amplification", "idle", "soak"]
ONLY_BY_NAME = ["retention"]


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS + ONLY_BY_NAME))
    parser.add_argument("--upstream", metavar="URL", help="for retention: a server with your own model")
    parser.add_argument("--model", help="for retention: its name, if the server has several")
    given = parser.parse_args()
    if unknown := set(given.names) - {*BENCHMARKS, *ONLY_BY_NAME}:
        parser.error(f"No such benchmark: {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS + ONLY_BY_NAME)}.")
    for name in users_variables():
        del os.environ[name]
    missed = False
    for name in given.names or BENCHMARKS:
        options = {"upstream": given.upstream, "model": given.model} if name == "retention" else {}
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
