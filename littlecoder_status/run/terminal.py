"""Runs the agent on a pty of ours, above the bottom row. POSIX only."""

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

from . import shepherd
from .job import in_foreground, signals_to_pass_on
from .row import BottomRow

STDIN, STDOUT, STDERR = 0, 1, 2
REFRESH_SECONDS = 0.2
_SIZE = struct.Struct("4H")


class Terminal:
    def __init__(self, line: Callable[[int], str] | None) -> None:
        """`line` renders our line at a width; without it the agent gets the whole screen."""
        self._line = line
        self._settings = termios.tcgetattr(STDIN)
        self._ours, self._theirs = os.openpty()
        termios.tcsetattr(self._theirs, termios.TCSANOW, self._settings)
        self._size = self._measure()
        self._row = BottomRow(self._size[0], wanted=line is not None)
        self._taken = False
        """We have the terminal, and have not been put in the background."""

    async def run(self, command: list[str], environment: dict[str, str]) -> int:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(signal.SIGCHLD, changed.set)
        loop.add_signal_handler(signal.SIGWINCH, self._follow_resize)
        child: subprocess.Popen[bytes]
        for number in signals_to_pass_on():
            loop.add_signal_handler(number, lambda sent: os.kill(child.pid, sent), number)
        try:
            self._take()
            child = subprocess.Popen(
                [sys.executable, "-I", "-S", shepherd.__file__, *command],
                stdin=self._theirs,
                stdout=self._theirs,
                stderr=self._theirs if os.isatty(STDERR) else None,
                env=environment,
                start_new_session=True,
            )
            loop.add_reader(self._ours, self._copy_output)
            threading.Thread(target=self._copy_input, daemon=True).start()
            return await self._follow(child.pid, changed)
        finally:
            loop.remove_reader(self._ours)
            for number in (signal.SIGWINCH, *signals_to_pass_on()):
                loop.remove_signal_handler(number)
            self._give_back(self._row.finish)

    async def _follow(self, child: int, changed: asyncio.Event) -> int:
        while True:
            changed.clear()
            pid, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
            if not pid:
                self._take()
                self._paint()
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), REFRESH_SECONDS)
            elif os.WIFSTOPPED(status):
                self._give_back(self._row.release)
                os.kill(0, signal.SIGTSTP)  # returns at `fg`, `bg` or `kill`
                self._take()
                os.kill(child, signal.SIGCONT)
            else:
                return os.waitstatus_to_exitcode(status)

    def _take(self) -> None:
        if not self._taken and in_foreground() is not False:
            self._taken = True
            with suppress(OSError, termios.error):  # the terminal may have gone
                tty.setraw(STDIN, termios.TCSADRAIN)
                self._fit()

    def _give_back(self, farewell: Callable[[], bytes]) -> None:
        for _ in range(64):  # bounded, as something that the agent left running may write on
            if select.select([self._ours], [], [], 0)[0]:
                self._copy_output()
        if self._taken:
            self._taken = False
            _write(STDOUT, farewell())
            with suppress(termios.error):
                termios.tcsetattr(STDIN, termios.TCSADRAIN, self._settings)

    def _measure(self) -> tuple[int, ...]:
        return _SIZE.unpack(fcntl.ioctl(STDOUT, termios.TIOCGWINSZ, bytes(_SIZE.size)))

    def _follow_resize(self) -> None:
        if self._taken and self._measure() != self._size:
            self._fit()

    def _fit(self) -> None:
        rows, columns, width, height = self._size = self._measure()
        self._row.resize(rows)
        self._paint()
        ours = self._row.child_rows
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, _SIZE.pack(ours, columns, width, height * ours // (rows or 1)))

    def _paint(self) -> None:
        if self._line and self._taken:
            # One column short: writing to the last cell scrolls some terminals.
            _write(STDOUT, self._row.show(self._line(max(self._size[1] - 1, 1))))

    def _copy_output(self) -> None:
        output = os.read(self._ours, 65536)
        _write(STDOUT, self._row.feed(output) if self._taken else output)

    def _copy_input(self) -> None:
        """In a thread, so that a long paste into a busy agent blocks nothing else."""
        with suppress(OSError):
            while select.select([STDIN], [], [])[0]:
                if not self._taken:  # the keys are the shell's
                    time.sleep(REFRESH_SECONDS)
                elif keys := os.read(STDIN, 4096):
                    _write(self._ours, keys)
                else:
                    return


def _write(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # the terminal has gone, and SIGHUP is ending the agent
        while data:
            select.select([], [descriptor], [])
            data = data[os.write(descriptor, data) :]
