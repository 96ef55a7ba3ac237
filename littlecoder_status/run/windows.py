"""The agent's process on Windows, where it shares lcs's console, and the line goes into the console's title."""

import asyncio
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import wintypes

from .. import windows_console
from . import batch_file
from .display import Display

assert sys.platform == "win32"

REFRESH_SECONDS = 0.2
_EXTENDED_LIMIT_INFORMATION = 9
_BREAKAWAY_OK, _KILL_ON_JOB_CLOSE = 0x800, 0x2000
_PROCESS_SET_QUOTA, _PROCESS_TERMINATE = 0x100, 0x1

_kernel32 = ctypes.WinDLL("kernel32")
_kernel32.CreateJobObjectW.restype = wintypes.HANDLE
_kernel32.OpenProcess.restype = wintypes.HANDLE


class _BasicLimits(ctypes.Structure):
    """JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", wintypes.LARGE_INTEGER * 2),
        ("flags", wintypes.DWORD),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (("basic", _BasicLimits), ("io_counters", ctypes.c_uint64 * 6), ("memory_sizes", ctypes.c_size_t * 4))


def has_terminal() -> bool:
    return windows_console.is_input_and_output()


async def run_child(command: list[str], environment: dict[str, str], display: Display | None) -> int:
    """Run the agent, and return its exit code."""
    for number in (signal.SIGINT, signal.SIGBREAK):  # the console sends them to the agent too
        signal.signal(number, lambda *_: None)
    arguments: list[str] | str = command
    if batch_file.is_a_batch_file(command[0]):
        arguments = batch_file.command_line(command, os.environ.get("COMSPEC", "cmd.exe"))
    child = subprocess.Popen(arguments, env=environment, close_fds=False)
    with _ending_with_lcs(child.pid):
        ended = asyncio.create_task(asyncio.to_thread(child.wait))
        if display and has_terminal():
            await _show_until(ended, display.title)
        return ctypes.c_int32(await ended).value  # `sys.exit` takes a code such as 0xC000013A only as a signed number


async def _show_until(ended: asyncio.Task[int], title: Callable[[], str]) -> None:
    original = windows_console.title()
    try:
        while not ended.done():
            if (text := title()) != windows_console.title():  # the agent may have set its own
                windows_console.set_title(text)
            await asyncio.wait([ended], timeout=REFRESH_SECONDS)
    finally:
        windows_console.set_title(original)


@contextmanager
def _ending_with_lcs(pid: int) -> Iterator[None]:
    """Have Windows end a process and its descendants if lcs is killed within the block.

    lcs stays out of the job object, which would otherwise nest in that of the lcs.exe launcher, and always end with it.
    """
    job = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))
    _set_limits(job, _BREAKAWAY_OK | _KILL_ON_JOB_CLOSE)
    process = wintypes.HANDLE(_kernel32.OpenProcess(_PROCESS_SET_QUOTA | _PROCESS_TERMINATE, False, pid))
    _kernel32.AssignProcessToJobObject(job, process)
    _kernel32.CloseHandle(process)
    try:
        yield
    finally:
        _set_limits(job, _BREAKAWAY_OK)  # what the agent leaves running lives on, as it does without lcs
        _kernel32.CloseHandle(job)


def _set_limits(job: wintypes.HANDLE, flags: int) -> None:
    limits = _ExtendedLimits(_BasicLimits(flags=flags))
    _kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
