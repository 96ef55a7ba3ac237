"""The agent's process."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable

from . import batch_file
from .job import in_foreground, signals_to_forward


async def run_child(command: list[str], environment: dict[str, str], line: Callable[[int], str] | None) -> int:
    """Run the agent, on a pty if there is a terminal, and return its exit code as a shell would."""
    if sys.platform != "win32" and os.isatty(0) and os.isatty(1) and in_foreground() is not False:
        from .terminal import Terminal

        code = await Terminal(line).run(command, environment)
    else:
        code = await _run_without_pty(command, environment)
    return code if code >= 0 else 128 - code


async def _run_without_pty(command: list[str], environment: dict[str, str]) -> int:
    def forward_signal(number: int) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not in_foreground():  # Ctrl-C has reached the agent already
            child.send_signal(number)

    arguments: list[str] | str = command
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)
        if batch_file.is_a_batch_file(command[0]):
            arguments = batch_file.command_line(command, os.environ.get("COMSPEC", "cmd.exe"))
    else:
        for number in signals_to_forward():
            asyncio.get_running_loop().add_signal_handler(number, forward_signal, number)
    child = subprocess.Popen(arguments, env=environment, close_fds=False)
    return await asyncio.to_thread(child.wait)
