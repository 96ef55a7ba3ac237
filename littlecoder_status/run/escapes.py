"""The terminal's escape sequences that the bottom row reads or writes. Rows and columns count from 1."""

SAVE_CURSOR = b"\x1b7"
RESTORE_CURSOR = b"\x1b8"
SCO_SAVE_CURSOR = b"\x1b[s"
SCO_RESTORE_CURSOR = b"\x1b[u"
SHOW_CURSOR = b"\x1b[?25h"
CURSOR_UP = b"\x1b[A"
NEXT_LINE = b"\x1b[E"
INDEX = b"\x1bD"  # moves the cursor down a row, and scrolls if it is on the last

ERASE_LINE = b"\x1b[2K"
ERASE_BELOW = b"\x1b[J"

FULL_RESET = b"\x1bc"
SOFT_RESET = b"\x1b[!p"
RESET_MARGINS = b"\x1b[r"
RESET_STYLE = b"\x1b[m"
RESET_MODIFIED_KEYS = b"\x1b[>4m"
ASCII_CHARSET = b"\x1b(B"
ORIGIN_MODE_OFF = b"\x1b[?6l"
WRAP_OFF = b"\x1b[?7l"
WRAP_ON = b"\x1b[?7h"

OPERATING_SYSTEM_COMMAND = b"\x1b]"
DEVICE_CONTROL_STRING = b"\x1bP"
APPLICATION_PROGRAM_COMMAND = b"\x1b_"
PRIVACY_MESSAGE = b"\x1b^"
START_OF_STRING = b"\x1bX"
END_OF_STRING = b"\x1b\\"
BELL = b"\x07"  # also ends an operating system command

CONTROL_SEQUENCE = b"\x1b["


def move_to(row: int) -> bytes:
    return b"\x1b[%d;1H" % row


def set_margins(top: int, bottom: int) -> bytes:
    """Return the sequence that confines scrolling to these rows."""
    return b"\x1b[%d;%dr" % (top, bottom)


def mode_off(mode: int) -> bytes:
    return b"\x1b[?%dl" % mode


def pop_keyboard_levels(count: int) -> bytes:
    """Return the sequence that undoes `count` pushes of the kitty keyboard protocol."""
    return b"\x1b[<%du" % count
