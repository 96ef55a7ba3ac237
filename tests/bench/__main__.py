"""Runs the named benchmarks, or all, and exits 1 if a target is missed."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from lab.install import Missing
from lab.product import users_variables

BENCHMARKS = ["latency", "stream", "memory", "statusline", "amplification", "soak"]


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No such benchmark: {', '.join(sorted(unknown))}. Choose from {', '.join(BENCHMARKS)}.")
    for name in users_variables():
        del os.environ[name]
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LITTLE_CODER_STATE_DIR"] = f"{folder}/state"
            try:
                for figure, met in importlib.import_module(f"bench.{name}").measure(Path(folder)):
                    print(f"{'ok' if met else 'MISSED':7}{figure}", flush=True)
                    missed |= not met
            except Missing as reason:
                print(f"skipped {name}: {reason}")
    sys.exit(missed)


if __name__ == "__main__":
    main(sys.argv[1:])
