"""The console of Windows."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_INPUT, _OUTPUT, _ERROR = -10, -11, -12
_VIRTUAL_TERMINAL_PROCESSING = 0x4
_LONGEST_TITLE = 32767

_kernel32 = ctypes.WinDLL("kernel32")
_kernel32.GetStdHandle.restype = wintypes.HANDLE


def is_input_and_output() -> bool:
    """Return whether standard input and output are a console. `isatty` is true of NUL as well."""
    return _mode(_INPUT) is not None and _mode(_OUTPUT) is not None


def enable_escape_sequences() -> None:
    """Have the console act on colours and cursor movements, which the classic one prints by default."""
    for stream in (_OUTPUT, _ERROR):
        if (mode := _mode(stream)) is not None:
            _kernel32.SetConsoleMode(_handle(stream), mode | _VIRTUAL_TERMINAL_PROCESSING)


def title() -> str:
    buffer = ctypes.create_unicode_buffer(_LONGEST_TITLE)
    _kernel32.GetConsoleTitleW(buffer, len(buffer))
    return buffer.value


def set_title(text: str) -> None:
    """Set the title without an escape sequence, which could land in the middle of another program's output."""
    _kernel32.SetConsoleTitleW(text)


def _handle(stream: int) -> wintypes.HANDLE:
    return wintypes.HANDLE(_kernel32.GetStdHandle(stream))


def _mode(stream: int) -> int | None:
    """Return a standard stream's console mode, or None if it is not a console."""
    mode = wintypes.DWORD()
    return mode.value if _kernel32.GetConsoleMode(_handle(stream), ctypes.byref(mode)) else None
