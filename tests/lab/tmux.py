"""A private tmux, to look at what a person would see."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .install import Missing, NotPackaged
from .product import eventually


class Tmux:
    def __init__(self, environment, folder, columns=100, rows=24):
        if sys.platform == "win32":
            raise NotPackaged("Windows has no tmux.")
        if not (program := shutil.which("tmux")):
            raise Missing("tmux was not found. Install it with your package manager.")
        self._folder = tempfile.TemporaryDirectory()
        self.command = [program, "-u", "-f", "/dev/null", "-S", str(Path(self._folder.name, "socket"))]
        start = ["new-session", "-d", "-x", str(columns), "-y", str(rows), "PS1='$ ' HISTFILE= bash --norc --noprofile"]
        subprocess.run(self.command + start, env=environment, cwd=folder, check=True)
        self.wait_for("$")

    def __call__(self, *arguments):
        return subprocess.check_output(self.command + [str(part) for part in arguments], encoding="utf-8")

    def screen(self, *options):
        return self("capture-pane", "-p", *options).splitlines()

    def type(self, text):
        self("send-keys", "-l", text)
        self.wait_for(text[-12:], "-J")
        self("send-keys", "Enter")

    def wait_for(self, text, *options):
        return self.wait_until(lambda screen: text in "\n".join(screen), *options)

    def wait_until(self, condition, *options):
        try:
            return eventually(lambda: condition(screen := self.screen(*options)) and screen, patience=40)
        except AssertionError:
            raise AssertionError("\n".join(["the screen stayed at:", *self.screen()])) from None

    def resize(self, columns, rows):
        self("resize-window", "-x", columns, "-y", rows)

    def close(self):
        self("kill-server")
        self._folder.cleanup()
