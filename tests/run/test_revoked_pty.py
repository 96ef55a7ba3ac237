"""macOS revokes a pty when its session's leader ends. A read then fails, or finds the end."""

import os
import subprocess
import sys

import pytest

from lab.marks import windows_lacks

RUN = """
import asyncio, errno, os, sys
from littlecoder_status.run.terminal import Terminal

def read_a_revoked_pty(descriptor, size, read=os.read):
    if descriptor != terminal._master:
        return read(descriptor, size)
    if sys.argv[1] == "fails":
        raise OSError(errno.EIO, "Input/output error")
    return b""

terminal = Terminal(lambda columns: "the line")
os.read = read_a_revoked_pty
sys.exit(asyncio.run(terminal.run(["sh", "-c", "echo x; exit 3"], dict(os.environ))))
"""


@windows_lacks("pty")
@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does this itself, in the tests of the terminal.")
@pytest.mark.parametrize("read", ["fails", "ends"])
def test_the_terminal_is_restored_and_the_exit_code_kept(read):
    import termios

    ours, theirs = os.openpty()
    before = termios.tcgetattr(theirs)
    streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.PIPE}
    done = subprocess.run([sys.executable, "-c", RUN, read], start_new_session=True, **streams)
    assert (done.returncode, done.stderr) == (3, b"")
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)
