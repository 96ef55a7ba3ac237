"""The terminal filter, against an emulated terminal."""

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from littlecoder_status.run.row import BottomRow

# Wide enough for nothing to wrap: pyte forgets a pending wrap when the cursor is saved and restored.
ROWS, COLUMNS = 6, 120
PIECES = [
    *[
        "text",
        "é€",
        "\r\n",
        "\r\n\r\n\r\n",
        "\x1bM",
        "\x1bc",
        "\x1b[31m",
        "\x1b[m",
        "\x1b]0;title\x07",
        "\x1b]2;t\x1b\\",
    ],
    *[
        "\x1b[r\x1b[H",
        "\x1b[2;99r\x1b[99H\n\x1b[r\x1b[H",
        "\x1b[2;4r\x1b[4H\n\x1b[r\x1b[H",
        "\x1b[H",
        "\x1b[99;3H",
        "\x1b[99d",
        "\x1b[99B",
        "\x1b[2L",
    ],
    *["\x1b[J", "\x1b[2J", "\x1b[K", "\x1b7\x1b[3;3Hx\x1b8"],
]


def terminal(rows):
    screen = pyte.Screen(COLUMNS, rows)
    return screen, pyte.ByteStream(screen).feed


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.integers(1, 9))
def test_the_child_sees_a_shorter_terminal_and_our_row_stays(pieces, size):
    written = "".join(pieces).encode()
    (expected, feed_expected), (screen, feed), row = terminal(ROWS - 1), terminal(ROWS), BottomRow(ROWS)
    feed_expected(written)
    feed(row.show("start"))
    for at in range(0, len(written), size):
        feed(row.feed(written[at : at + size]) + row.show(f"line {at}"))
    feed(row.show("end"))
    assert screen.display == [*expected.display, "end".ljust(COLUMNS)]
    assert screen.cursor.x == expected.cursor.x
    assert screen.cursor.y == expected.cursor.y
    assert screen.cursor.attrs == expected.cursor.attrs


@pytest.mark.parametrize(
    ("begun", "ended"),
    [(b"\x1b]0;title", b"\x07"), (b"\x1bPq\x07", b"\x1b\\"), (b"\x1b7", b"\x1b8"), (b"\x1b[s", b"\x1b[u")],
)
def test_it_draws_nothing_inside_a_string_or_over_a_saved_cursor(begun, ended):
    row = BottomRow(ROWS)
    row.show("old")
    assert row.feed(begun) + row.show("new") == begun
    assert b"new" in row.feed(ended)


@given(st.lists(st.binary(max_size=6) | st.sampled_from([piece.encode() for piece in PIECES])))
def test_without_a_row_every_byte_passes(chunks):
    row = BottomRow(ROWS, wanted=False)
    assert b"".join(map(row.feed, [*chunks, b"\n"])) == b"".join(chunks) + b"\n"


@pytest.mark.parametrize("impossible", [b"\x1b[299;r", b"\x1b[5;6r", b"\x1b[3;3r"])
def test_impossible_margins_are_ignored(impossible):
    row = BottomRow(ROWS)
    row.show("old")
    assert row.feed(impossible) == b""
    assert b"\x1b[1;5r" in row.show("new")
