"""Writes a command for the user's shell."""

import re
import shlex
import subprocess
import sys


def command_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def for_bash_and_powershell(words: list[str]) -> str:
    """Return a command line that both shells run, such as `C:/Users/Ann' 'Lee/lcs.exe statusline`.

    PowerShell takes a line that begins with a quotation mark for a string, so only what needs it is quoted.
    """
    return " ".join(re.sub(r"[^\w:/.-]+", _quoted, word) for word in words)


def _quoted(found: re.Match[str]) -> str:
    # PowerShell takes typographic apostrophes for quotation marks too.
    runs = re.split("(['\u2018-\u201b]+)", found[0])
    return "".join(f'"{run}"' if index % 2 else f"'{run}'" for index, run in enumerate(runs) if run)
