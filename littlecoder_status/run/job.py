"""Job control: the foreground, and signals."""

import os
import signal
import sys
from pathlib import Path

assert sys.platform != "win32"


def in_foreground() -> bool | None:
    """Return whether this process is in the foreground, or None if it has no controlling terminal."""
    try:
        with Path(os.ctermid()).open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return None


def signals_to_forward() -> list[signal.Signals]:
    """Return the signals to send on to the agent. One that lcs ignores, as under nohup, stays ignored for it too."""
    ending = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    return [number for number in ending if signal.getsignal(number) is not signal.SIG_IGN]
