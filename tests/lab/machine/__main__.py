"""Plays a story on a real proxy, such as "chat header; task large answer; compact; undo". `moves.py` has the moves."""

import argparse
import sys

from .replay import as_a_command, fault_of, parse, shortened


def main():
    parser = argparse.ArgumentParser("python -m lab.machine", description=__doc__)
    parser.add_argument("story", type=parse, help='an API and "header" or "no_header", and then the moves')
    parser.add_argument("--shorten", action="store_true", help="leave out each move that the fault does not need")
    given = parser.parse_args()
    fault = fault_of(given.story)
    print(fault or "No fault.")
    if fault and given.shorten:
        print(as_a_command(shortened(given.story, fault.rule)))
    sys.exit(bool(fault))


if __name__ == "__main__":
    main()
