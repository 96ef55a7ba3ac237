"""The bottom row, in a real terminal."""

import os
import sys

import pytest

from lab.product import LCS
from lab.tmux import Tmux

LINE = "?/8.2k (auto)"


@pytest.fixture
def tmux(keep, tmp_path, server):
    (tmp_path / "wrap").write_text(f'#!/bin/sh\nexec {LCS} run --upstream {server.url} -- "$@"\n')
    (tmp_path / "wrap").chmod(0o755)
    return keep(Tmux(os.environ, tmp_path, columns=120, rows=12))


def test_scrollback_holds_all_output_and_no_trace_of_the_line(tmux):
    tmux.type("seq 900 930; ./wrap sh -c 'stty size; seq 40; read x; seq 41 80; exit 3'; echo ended $?")
    assert tmux.wait_until(lambda screen: screen[-1] == LINE and "40" in screen)[-3:] == ["40", "", LINE]
    tmux("send-keys", "Enter")
    history = tmux.wait_for("ended 3", "-S", "-")
    assert [int(row) for row in history if row.isdigit()] == [*range(900, 931), *range(1, 81)]
    assert "11 120" in history
    assert LINE not in history


def test_resizes_leave_one_line_on_the_last_row(tmux):
    tmux.type("./wrap sh -c 'seq 5; while read x; do stty size; done'")
    tmux.wait_for(LINE)
    for columns, rows in [(100, 30), (10, 8), (90, 20)]:
        tmux.resize(columns, rows)
        tmux.wait_until(lambda screen, rows=rows: [i for i, row in enumerate(screen) if "?/8" in row] == [rows - 1])
        tmux("send-keys", "Enter")
        tmux.wait_for(f"{rows - 1} {columns}")


def test_ctrl_z_fg_and_ctrl_c_work_as_without_us(tmux):
    tmux.type("./wrap cat")
    tmux.wait_for(LINE)
    tmux.type("one")
    tmux.wait_until(lambda screen: screen.count("one") == 2)
    tmux("send-keys", "C-z")
    assert LINE not in tmux.wait_for("Stopped")
    tmux.type("fg; echo ended $?")
    tmux.wait_for(LINE)
    tmux.type("two")
    tmux.wait_until(lambda screen: screen.count("two") == 2)
    tmux("send-keys", "C-c")
    tmux.wait_for("ended 130")


def test_keys_arrive_unchanged_and_a_killed_agent_leaves_the_terminal_whole(tmux, tmp_path):
    (tmp_path / "full.py").write_text(
        "import os, tty\n"
        "tty.setraw(0)\n"
        "os.write(1, b'\\x1b[?1049h\\x1b[?25l\\x1b[?1000h\\x1b[r\\x1b[2J\\x1b[99;1Hready')\n"
        "open('keys', 'wb').write(os.read(0, 99))\n"
        "os.kill(os.getpid(), 9)\n"
    )
    tmux.type(f"stty -g >before; ./wrap {sys.executable} full.py; echo ended $? $(stty -g | cmp - before && echo same)")
    tmux.wait_until(lambda screen: screen[-2:] == ["ready", LINE])
    keys = b"\x1b[13;2u\x03\x1a\r"  # Shift+Enter, Ctrl-C, Ctrl-Z, Enter
    tmux("send-keys", "-H", *(f"{byte:02x}" for byte in keys))
    assert LINE not in tmux.wait_for("ended 137 same")
    assert (tmp_path / "keys").read_bytes() == keys
    flags = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{scroll_region_lower}"
    assert tmux("display", "-p", flags).strip() == "0 1 0 11"


def test_a_stopped_run_goes_on_at_bg_and_ends_at_kill(tmux, tmp_path):
    steps = ["import os, time", "print('ready')", "while not os.path.exists('go'): time.sleep(.05)"]
    (tmp_path / "job.py").write_text("\n".join([*steps, "print('went on')", "time.sleep(60)"]))
    tmux.type(f"./wrap {sys.executable} job.py")
    tmux.wait_for("ready")
    tmux("send-keys", "C-z")
    tmux.wait_for("Stopped")
    tmux.type("bg; touch go")
    assert LINE not in tmux.wait_until(lambda screen: any(row.endswith("went on") for row in screen))
    tmux.type("fg")
    tmux.wait_for(LINE)
    tmux("send-keys", "C-z")
    tmux.wait_until(lambda screen: LINE not in screen and "".join(screen).endswith("$"))
    tmux.type("set -b; kill %1")
    tmux.wait_for("Exit 143")
