"""A filter on a child's output that reserves the terminal's bottom row. It does no I/O: bytes in, bytes out.

The child is told of a screen one row shorter, and scrolling is confined to that. What would undo
this is rewritten or followed by a repair. We draw only between the child's escape and UTF-8
sequences, and never while it holds a saved cursor, as the terminal has one slot for that.
"""

import re

from . import escapes

MAX_SEQUENCE_BYTES = 256

_SEQUENCE = re.compile(rb"\x1b(?:\[([0-?]*)([ -/]*[@-~])|[ -/]+[0-~]|[0-Z\\-~])")
_UNFINISHED = re.compile(rb"(?:\x1b(?:\[[0-?]*)?[ -/]*|[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")
_STARTS_STRING = {
    escapes.OPERATING_SYSTEM_COMMAND,
    escapes.DEVICE_CONTROL_STRING,
    escapes.APPLICATION_PROGRAM_COMMAND,
    escapes.PRIVACY_MESSAGE,
    escapes.START_OF_STRING,
}
_SAVES = {escapes.SAVE_CURSOR, escapes.SCO_SAVE_CURSOR}
_RESTORES = {escapes.RESTORE_CURSOR, escapes.SCO_RESTORE_CURSOR}
_ALTERNATE_SCREENS = {47, 1047, 1049}
# Cursor keys, mouse, focus, paste, synchronised output and theme reports: off unless a program turns them on.
_MODES_TO_END = {1, 9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2031, *_ALTERNATE_SCREENS}
_AUTOWRAP = 7
_IN_BAND_RESIZE = 2048
_USUAL_SETTINGS = escapes.RESET_MODIFIED_KEYS + escapes.RESET_STYLE + escapes.WRAP_ON + escapes.SHOW_CURSOR


def _keeping_the_cursor(sequences: bytes) -> bytes:
    return escapes.SAVE_CURSOR + sequences + escapes.RESTORE_CURSOR


class BottomRow:
    def __init__(self, rows: int, *, wanted: bool = True) -> None:
        self._wanted = wanted
        self._rows = rows
        self._text = b""
        self._unfinished = b""
        self._open_string: bytes | None = None
        """The sequence that began the title, image or other string that the child is in the middle of."""
        self._cursor_saved = False
        self._margins = (1, 0)
        self._modes: set[int] = set()
        self._keyboard_levels = 0
        self._wraps = True
        self._needs_room = True
        self._needs_paint = True

    @property
    def _active(self) -> bool:
        return self._wanted and self._rows > 2

    @property
    def child_rows(self) -> int:
        return self._rows - 1 if self._active else self._rows

    def show(self, text: str) -> bytes:
        """Set the row's text, and return the bytes that draw it, if it can be drawn now."""
        self._needs_paint |= text.encode() != self._text
        self._text = text.encode()
        return self._draw()

    def resize(self, rows: int) -> None:
        """Set the terminal's height, also after a suspension. The row is drawn again at the next `show`."""
        self._rows = rows
        self._margins = (1, 0)
        self._cursor_saved = False
        self._needs_room = True
        self._needs_paint = True

    def feed(self, chunk: bytes) -> bytes:
        """Return what to write to the terminal for a chunk of the child's output."""
        data = self._unfinished + chunk
        unfinished = _UNFINISHED.search(data, max(len(data) - MAX_SEQUENCE_BYTES, 0))
        end = unfinished.start() if unfinished else len(data)
        self._unfinished = data[end:]
        data = data[:end]
        out = bytearray()
        position = 0
        for found in _SEQUENCE.finditer(data):
            out += self._filter_text(data[position : found.start()]) + self._filter_sequence(found)
            position = found.end()
        return bytes(out + self._filter_text(data[position:])) + self._draw()

    def release(self) -> bytes:
        """Return the bytes that erase the row and give it back."""
        return self._erase() + _keeping_the_cursor(escapes.RESET_MARGINS) if self._active else b""

    def finish(self) -> bytes:
        """Return the bytes that release the row and switch off what a crashed child has left on."""
        modes = b"".join(escapes.mode_off(mode) for mode in sorted(self._modes))
        keyboard = escapes.pop_keyboard_levels(self._keyboard_levels) if self._keyboard_levels else b""
        end_of_string = escapes.END_OF_STRING if self._open_string else b""
        return end_of_string + keyboard + modes + _USUAL_SETTINGS + self.release()

    def _filter_text(self, text: bytes) -> bytes:
        if self._open_string == escapes.OPERATING_SYSTEM_COMMAND and escapes.BELL in text:
            self._open_string = None
        return text

    def _filter_sequence(self, found: re.Match[bytes]) -> bytes:
        sequence = found[0]
        parameters, command = found.groups()
        self._open_string = sequence if sequence in _STARTS_STRING else None
        if command == b"m":
            return sequence
        if sequence in _SAVES or sequence in _RESTORES:
            self._cursor_saved = sequence in _SAVES
        elif sequence in (escapes.FULL_RESET, escapes.SOFT_RESET):
            self._margins = (1, 0)
            self._cursor_saved = False
            self._needs_paint = True
            return sequence + _keeping_the_cursor(self._set_margins()) if self._active else sequence
        elif parameters is not None and len(sequence) <= MAX_SEQUENCE_BYTES:
            numbers = [int(number) if number.isdigit() else 0 for number in parameters.lstrip(b"<=>?").split(b";")]
            if parameters[:1] in (b"<", b"=", b">", b"?"):
                return self._filter_private_sequence(sequence, parameters[:1] + command, numbers)
            if self._active:
                return self._confine_to_child_rows(sequence, command, [*numbers, 0])
        return sequence

    def _filter_private_sequence(self, sequence: bytes, command: bytes, numbers: list[int]) -> bytes:
        if command == b">u":
            self._keyboard_levels += 1
        elif command == b"<u":
            self._keyboard_levels = max(self._keyboard_levels - (numbers[0] or 1), 0)
        elif command in (b"?h", b"?$p") and numbers == [_IN_BAND_RESIZE] and self._active:
            return b""  # it would tell the child of the true height
        elif command in (b"?h", b"?l"):
            if command == b"?h":
                self._modes |= _MODES_TO_END.intersection(numbers)
            else:
                self._modes -= set(numbers)
            if _AUTOWRAP in numbers:
                self._wraps = command == b"?h"
            if _ALTERNATE_SCREENS.intersection(numbers):
                self._cursor_saved = False
                self._needs_paint = True
                if command == b"?h" and self._active:  # a resize meanwhile would strand our row on the main screen
                    return self._erase() + sequence
        return sequence

    def _confine_to_child_rows(self, sequence: bytes, command: bytes, numbers: list[int]) -> bytes:
        if command == b"r":
            top = numbers[0] or 1
            bottom = min(numbers[1] or self.child_rows, self.child_rows)
            if top >= bottom:  # a terminal would ignore it, and then each repair of ours that repeated it
                return b""
            self._margins = (top, bottom)
            return self._set_margins()
        if command in (b"H", b"f", b"d") and numbers[0] > self.child_rows:
            column = b";%d" % numbers[1] if numbers[1] else b""
            return escapes.CONTROL_SEQUENCE + b"%d%s%s" % (self.child_rows, column, command)
        if command == b"J":
            self._needs_paint = True
            if numbers[0] == 2 and not self._cursor_saved:  # some terminals move a cleared screen into the scrollback
                return self._erase() + sequence
        return sequence

    def _set_margins(self) -> bytes:
        top, bottom = self._margins
        return escapes.set_margins(top, min(bottom or self.child_rows, self.child_rows))

    def _erase(self, then: bytes = b"") -> bytes:
        to_our_row = escapes.ORIGIN_MODE_OFF + escapes.move_to(self._rows)
        erase = escapes.ASCII_CHARSET + escapes.RESET_STYLE + escapes.ERASE_LINE
        return _keeping_the_cursor(to_our_row + erase + then)

    def _draw(self) -> bytes:
        if not self._active or self._open_string or self._cursor_saved or not self._needs_paint:
            return b""
        room = b""
        if self._needs_room:
            # Scroll if the cursor is on the last row, then wipe all under it: a resize leaves our old row there.
            scroll = _keeping_the_cursor(escapes.RESET_MARGINS) + escapes.INDEX + escapes.CURSOR_UP
            room = scroll + _keeping_the_cursor(escapes.NEXT_LINE + escapes.RESET_STYLE + escapes.ERASE_BELOW)
        self._needs_room = False
        self._needs_paint = False
        # Unwrapped, in case the terminal has narrowed and not told us yet.
        text = escapes.WRAP_OFF + self._text + (escapes.WRAP_ON if self._wraps else b"")
        return room + self._erase(then=text + self._set_margins())
