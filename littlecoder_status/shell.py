"""Writes a command for the user's shell."""

import shlex
import subprocess
import sys


def command_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
