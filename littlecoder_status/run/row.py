"""Keeps a terminal's bottom row for us, by filtering what a child writes. Pure: bytes in, bytes out.

The child is told of a screen one row shorter, and scrolling is confined to that. What would undo
this is rewritten or followed by a repair. We draw only between the child's escape and UTF-8
sequences, and never while it holds a saved cursor, as the terminal has one slot for that.
"""

import re

SAVE, RESTORE = b"\x1b7", b"\x1b8"
LONGEST_SEQUENCE = 256

_SEQUENCE = re.compile(rb"\x1b(?:\[([0-?]*)([ -/]*[@-~])|[ -/]+[0-~]|[0-Z\\-~])")
_UNFINISHED = re.compile(rb"(?:\x1b(?:\[[0-?]*)?[ -/]*|[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")
_STARTS_STRING = {b"\x1b]", b"\x1bP", b"\x1b_", b"\x1b^", b"\x1bX"}
_ALTERNATE_SCREENS = {47, 1047, 1049}
# Cursor keys, mouse, focus, paste, synchronised output and theme reports: off unless a program turns them on.
_MODES_TO_END = {1, 9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2031, *_ALTERNATE_SCREENS}
_AUTOWRAP, _IN_BAND_RESIZE = 7, 2048
_WRAP_OFF, _WRAP_ON = b"\x1b[?7l", b"\x1b[?7h"
_END_OF_STRING = b"\x1b\\"
_USUAL_KEYS_STYLE_WRAP_AND_CURSOR = b"\x1b[>4m\x1b[m\x1b[?7h\x1b[?25h"


class BottomRow:
    def __init__(self, rows: int, *, wanted: bool = True) -> None:
        self._wanted, self._rows = wanted, rows
        self._text = b""
        self._held = b""
        self._string: bytes | None = None
        """The opening of the title, image or other string that the child is in the middle of."""
        self._cursor_saved = False
        self._margins = (1, 0)
        self._modes: set[int] = set()
        self._keyboard_levels = 0
        self._wraps = True
        self._needs_room, self._needs_paint = True, True

    @property
    def _active(self) -> bool:
        return self._wanted and self._rows > 2

    @property
    def child_rows(self) -> int:
        return self._rows - 1 if self._active else self._rows

    def show(self, text: str) -> bytes:
        self._needs_paint |= text.encode() != self._text
        self._text = text.encode()
        return self._draw()

    def resize(self, rows: int) -> None:
        """Also for taking the row again after a suspension. It takes effect at the next `show`."""
        self._rows, self._margins, self._cursor_saved = rows, (1, 0), False
        self._needs_room, self._needs_paint = True, True

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        unfinished = _UNFINISHED.search(data, max(len(data) - LONGEST_SEQUENCE, 0))
        end = unfinished.start() if unfinished else len(data)
        data, self._held = data[:end], data[end:]
        out, position = bytearray(), 0
        for found in _SEQUENCE.finditer(data):
            out += self._plain(data[position : found.start()]) + self._sequence(found)
            position = found.end()
        return bytes(out + self._plain(data[position:])) + self._draw()

    def release(self) -> bytes:
        """Give the row back."""
        return self._erase() + SAVE + b"\x1b[r" + RESTORE if self._active else b""

    def finish(self) -> bytes:
        """Also undo what a child that crashed has left on."""
        modes = b"".join(b"\x1b[?%dl" % mode for mode in sorted(self._modes))
        keyboard = b"\x1b[<%du" % self._keyboard_levels if self._keyboard_levels else b""
        end_of_string = _END_OF_STRING if self._string else b""
        return end_of_string + keyboard + modes + _USUAL_KEYS_STYLE_WRAP_AND_CURSOR + self.release()

    def _plain(self, text: bytes) -> bytes:
        if self._string == b"\x1b]" and b"\x07" in text:
            self._string = None
        return text

    def _sequence(self, found: re.Match[bytes]) -> bytes:
        whole, parameters, command = found[0], found[1], found[2]
        self._string = whole if whole in _STARTS_STRING else None
        if command == b"m":
            return whole
        if whole in (SAVE, RESTORE, b"\x1b[s", b"\x1b[u"):
            self._cursor_saved = whole in (SAVE, b"\x1b[s")
        elif whole in (b"\x1bc", b"\x1b[!p"):
            self._margins, self._cursor_saved, self._needs_paint = (1, 0), False, True
            return whole + SAVE + self._set_margins() + RESTORE if self._active else whole
        elif parameters is not None and len(whole) <= LONGEST_SEQUENCE:
            numbers = [int(number) if number.isdigit() else 0 for number in parameters.lstrip(b"<=>?").split(b";")]
            if parameters[:1] in (b"<", b"=", b">", b"?"):
                return self._private(whole, parameters[:1] + command, numbers)
            if self._active:
                return self._confined(whole, command, [*numbers, 0])
        return whole

    def _private(self, whole: bytes, command: bytes, numbers: list[int]) -> bytes:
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
                self._cursor_saved, self._needs_paint = False, True
                if command == b"?h" and self._active:  # a resize meanwhile would strand our row on the main screen
                    return self._erase() + whole
        return whole

    def _confined(self, whole: bytes, command: bytes, numbers: list[int]) -> bytes:
        if command == b"r":
            top, bottom = numbers[0] or 1, min(numbers[1] or self.child_rows, self.child_rows)
            if top >= bottom:  # a terminal would ignore it, and then each repair of ours that repeated it
                return b""
            self._margins = (top, bottom)
            return self._set_margins()
        if command in (b"H", b"f", b"d") and numbers[0] > self.child_rows:
            column = b";%d" % numbers[1] if numbers[1] else b""
            return b"\x1b[%d%s%s" % (self.child_rows, column, command)
        if command == b"J":
            self._needs_paint = True
            if numbers[0] == 2 and not self._cursor_saved:  # some terminals move a cleared screen into the scrollback
                return self._erase() + whole
        return whole

    def _set_margins(self) -> bytes:
        top, bottom = self._margins
        return b"\x1b[%d;%dr" % (top, min(bottom or self.child_rows, self.child_rows))

    def _erase(self, then: bytes = b"") -> bytes:
        return SAVE + b"\x1b[?6l\x1b[%d;1H\x1b(B\x1b[m\x1b[2K" % self._rows + then + RESTORE

    def _draw(self) -> bytes:
        if not self._active or self._string or self._cursor_saved or not self._needs_paint:
            return b""
        room = b""
        if self._needs_room:
            # Scroll if the cursor is on the last row, then wipe all under it: a resize leaves our old row there.
            room = SAVE + b"\x1b[r" + RESTORE + b"\x1bD\x1b[A" + SAVE + b"\x1b[E\x1b[m\x1b[J" + RESTORE
        self._needs_room, self._needs_paint = False, False
        # Unwrapped, in case the terminal has narrowed and not told us yet.
        text = _WRAP_OFF + self._text + (_WRAP_ON if self._wraps else b"")
        return room + self._erase(then=text + self._set_margins())
