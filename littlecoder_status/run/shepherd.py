"""The session leader on the agent's pty, in the place of a shell. Run as a script: `shepherd.py COMMAND...`.

The kernel discards Ctrl-Z for a session's leader, so the agent cannot be that itself.
"""

import fcntl
import os
import signal
import subprocess
import sys
import termios
from contextlib import suppress

assert sys.platform != "win32"


def _to_foreground() -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpid())
    signal.signal(signal.SIGTTOU, signal.SIG_DFL)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has just ended
        os.killpg(group, number)


def main(command: list[str]) -> int:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    try:
        agent = subprocess.Popen(command, process_group=0, preexec_fn=_to_foreground)
    except OSError as error:
        print(f"Error: Cannot start {command[0]!r}: {error.strerror}. Check that it runs without lcs.", file=sys.stderr)
        return 126
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: _signal_group(agent.pid, number))
    while os.WIFSTOPPED(status := os.waitpid(agent.pid, os.WUNTRACED)[1]):
        os.kill(os.getpid(), signal.SIGSTOP)  # lcs sees this, stops too, and later wakes us
        _signal_group(agent.pid, signal.SIGCONT)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
