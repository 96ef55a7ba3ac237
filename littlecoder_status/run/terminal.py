"""The pty on which the agent runs, above the bottom row. POSIX only."""

import asyncio
import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable
from contextlib import suppress

from . import job, shepherd
from .row import BottomRow

assert sys.platform != "win32"

STDIN, STDOUT, STDERR = 0, 1, 2
REFRESH_SECONDS = 0.2
_SIZE = struct.Struct("4H")


class Terminal:
    def __init__(self, line: Callable[[int], str] | None) -> None:
        """Open the pty. `line` renders the status line at a width; without it the agent gets the whole screen."""
        self._line = line
        self._settings = termios.tcgetattr(STDIN)
        self._master, self._slave = os.openpty()
        termios.tcsetattr(self._slave, termios.TCSANOW, self._settings)
        self._size = self._terminal_size()
        self._row = BottomRow(self._size[0], wanted=line is not None)
        self._has_terminal = False
        """Whether lcs is in the foreground and has the terminal in raw mode."""

    async def run(self, command: list[str], environment: dict[str, str]) -> int:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(signal.SIGCHLD, changed.set)
        loop.add_signal_handler(signal.SIGWINCH, self._on_resize)
        child: subprocess.Popen[bytes]
        for number in job.signals_to_forward():
            loop.add_signal_handler(number, lambda sent: os.kill(child.pid, sent), number)
        try:
            self._take_terminal()
            child = subprocess.Popen(
                [sys.executable, "-I", "-S", shepherd.__file__, *command],
                stdin=self._slave,
                stdout=self._slave,
                stderr=self._slave if os.isatty(STDERR) else None,
                env=environment,
                start_new_session=True,
            )
            loop.add_reader(self._master, self._copy_output)
            threading.Thread(target=self._copy_input, daemon=True).start()
            return await self._wait_for_exit(child.pid, changed)
        finally:
            loop.remove_reader(self._master)
            for number in (signal.SIGWINCH, *job.signals_to_forward()):
                loop.remove_signal_handler(number)
            self._release_terminal(self._row.finish)

    async def _wait_for_exit(self, child: int, changed: asyncio.Event) -> int:
        while True:
            changed.clear()
            pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
            if not pid:
                self._take_terminal()
                self._paint()
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), REFRESH_SECONDS)
            elif os.WIFSTOPPED(status):
                self._release_terminal(self._row.release)
                os.kill(0, signal.SIGTSTP)  # returns at `fg`, `bg` or `kill`
                self._take_terminal()
                os.kill(child, signal.SIGCONT)
            else:
                return os.waitstatus_to_exitcode(status)

    def _take_terminal(self) -> None:
        if not self._has_terminal and job.in_foreground() is not False:
            self._has_terminal = True
            with suppress(OSError, termios.error):  # the terminal may have gone
                tty.setraw(STDIN, termios.TCSADRAIN)
                self._resize_pty()

    def _release_terminal(self, closing_bytes: Callable[[], bytes]) -> None:
        for _ in range(64):  # bounded, as something that the agent left running may write on
            if select.select([self._master], [], [], 0)[0]:
                self._copy_output()
        if self._has_terminal:
            self._has_terminal = False
            _write(STDOUT, closing_bytes())
            with suppress(termios.error):
                termios.tcsetattr(STDIN, termios.TCSADRAIN, self._settings)

    def _terminal_size(self) -> tuple[int, ...]:
        return _SIZE.unpack(fcntl.ioctl(STDOUT, termios.TIOCGWINSZ, bytes(_SIZE.size)))

    def _on_resize(self) -> None:
        with suppress(OSError):  # the terminal or the pty may have gone
            if self._has_terminal and self._terminal_size() != self._size:
                self._resize_pty()

    def _resize_pty(self) -> None:
        rows, columns, width, height = self._size = self._terminal_size()
        self._row.resize(rows)
        self._paint()
        child_rows = self._row.child_rows
        child_height = height * child_rows // (rows or 1)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, _SIZE.pack(child_rows, columns, width, child_height))

    def _paint(self) -> None:
        if self._line and self._has_terminal:
            # One column short: writing to the last cell scrolls some terminals.
            _write(STDOUT, self._row.show(self._line(max(self._size[1] - 1, 1))))

    def _copy_output(self) -> None:
        try:
            output = os.read(self._master, 65536)
        except OSError:
            output = b""
        if output:
            _write(STDOUT, self._row.feed(output) if self._has_terminal else output)
        else:  # macOS revokes the pty when the session's leader ends, and from then on it is always readable
            asyncio.get_running_loop().remove_reader(self._master)

    def _copy_input(self) -> None:
        """Copy the keys to the agent, in a thread, so that a long paste into a busy agent blocks nothing else."""
        with suppress(OSError):
            while select.select([STDIN], [], [])[0]:
                if not self._has_terminal:  # in the background, the keys belong to the shell
                    time.sleep(REFRESH_SECONDS)
                elif keys := os.read(STDIN, 4096):
                    _write(self._master, keys)
                else:
                    return


def _write(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # the terminal has gone, and SIGHUP is ending the agent
        while data:
            select.select([], [descriptor], [])
            data = data[os.write(descriptor, data) :]
