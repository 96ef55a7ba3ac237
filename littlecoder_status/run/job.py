"""Where this process stands under its shell's job control."""

import os
import signal
from pathlib import Path


def in_foreground() -> bool | None:
    """None without a controlling terminal."""
    try:
        with Path(os.ctermid()).open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return None


def signals_to_pass_on() -> list[signal.Signals]:
    """One that we were started ignoring, as under nohup, stays ignored for the agent too."""
    ending = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    return [number for number in ending if signal.getsignal(number) is not signal.SIG_IGN]
