"""The agent's process on Linux and macOS."""

import asyncio
import os
import signal
import subprocess
import sys

from . import job, terminal
from .display import Display

assert sys.platform != "win32"


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


async def run_child(command: list[str], environment: dict[str, str], display: Display | None) -> int:
    """Run the agent, on a pty if there is a terminal, and return its exit code as a shell would."""
    if has_terminal() and job.in_foreground() is not False:
        code = await terminal.Terminal(display.line if display else None).run(command, environment)
    else:
        code = await _run_without_pty(command, environment)
    return code if code >= 0 else 128 - code


async def _run_without_pty(command: list[str], environment: dict[str, str]) -> int:
    def forward_signal(number: int) -> None:
        # In the foreground, Ctrl-C has reached the agent already.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not job.in_foreground():
            child.send_signal(number)

    for number in job.signals_to_forward():
        asyncio.get_running_loop().add_signal_handler(number, forward_signal, number)
    child = subprocess.Popen(command, env=environment, close_fds=False)
    return await asyncio.to_thread(child.wait)
