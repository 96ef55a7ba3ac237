"""Running lcs: its proxy in a thread for speed, or its commands as real processes."""

import asyncio
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from littlecoder_status import settings
from littlecoder_status.cli import lcs as commands
from littlecoder_status.cli.common import opened_store
from littlecoder_status.conversation.service import Service, Wrapped
from littlecoder_status.proxy.app import listening

from .install import CACHE, VENV_PROGRAMS

LCS = str(Path(sysconfig.get_path("scripts"), "lcs.exe" if sys.platform == "win32" else "lcs"))
_SETTINGS = ("LITTLE_CODER_", "LLAMACPP_", "OPENAI_", "ANTHROPIC_", "CLAUDE_", "LCS_", "NO_COLOR", "COLUMNS")


def users_variables():
    """The variables of whoever runs the lab that would change what it shows."""
    return [name for name in os.environ if name.startswith(_SETTINGS)]


def lcs(*arguments, expect=0, **options):
    for proxy in Proxy.running:
        proxy.settle()
    result = CliRunner().invoke(commands, [str(part) for part in arguments], catch_exceptions=False, **options)
    assert expect in (None, result.exit_code), result.output
    return result


def ask_to_compact(focus=""):
    """As `lcs compact` does while the model is at work."""
    with opened_store() as store:
        store.ask_to_compact(store.latest(), focus)


def latest_id():
    with opened_store() as store:
        return store.latest().id


def status(*arguments):
    return json.loads(lcs("status", "--json", *arguments).stdout)


def conversations():
    return json.loads(lcs("usage", "--json").stdout)


def totals(*arguments):
    now = status(*arguments)
    return {key: now[key] for key in ("input", "output", "cache_read")}


def eventually(condition, patience=30):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Proxy:
    running = []  # noqa: RUF012

    def __init__(self, upstream, wrapped=None, **environment):
        """`wrapped` has the fields of Wrapped, for a proxy as `lcs run` starts it."""
        self.said = []
        with patch.dict(os.environ, environment):
            chosen = settings.load(upstream)
        ready = threading.Event()

        async def serve():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            self._service = Service(chosen, self.said.append, wrapped=None if wrapped is None else Wrapped(**wrapped))
            async with listening(self._service, "127.0.0.1", 0) as port:
                self.url = f"http://127.0.0.1:{port}"
                ready.set()
                await self._stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        assert ready.wait(30)
        Proxy.running.append(self)

    def settle(self):
        """Wait for what the proxy does after the agent has its reply."""

        async def follow_ups():
            await asyncio.gather(*self._service.follow_ups)

        asyncio.run_coroutine_threadsafe(follow_ups(), self._loop).result()

    def finish_idle_work(self):
        self.settle()
        eventually(lambda: not self._service.idle_work or self._service.idle_work.done(), patience=120)

    def saying(self, words):
        if self in Proxy.running:
            self.settle()
        return [sentence for sentence in self.said if words in sentence]

    def close(self):
        if self in Proxy.running:
            Proxy.running.remove(self)
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()


class Served:
    """`lcs serve` as a process."""

    def __init__(self, upstream, *flags, command=LCS, **environment):
        self.process = subprocess.Popen(
            [command, "serve", "--port", "0", "--upstream", upstream, *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | environment,
        )
        self.said = []
        self._reading = threading.Thread(target=self._read, daemon=True)
        self._reading.start()
        self.url = eventually(lambda: re.search(r"at (http://\S+)/v1", "\n".join(self.said)))[1]

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.said.append(line.rstrip("\n"))

    def close(self):
        self.process.terminate()
        self.process.wait()
        self._reading.join()


def copy_the_source(destination):
    """Copy what a wheel is built from, so that the build leaves nothing in the checkout."""
    root = Path(__file__).parents[2]
    # A contributor may have linked the two folders into the package, for an editor.
    left_out = shutil.ignore_patterns("__pycache__", "watchdog", "probes")
    for name in ("littlecoder_status", "watchdog", "probes"):
        shutil.copytree(root / name, Path(destination, name), ignore=left_out)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, destination)


@functools.cache
def installed_from_the_wheel():
    """An `lcs` as users have it. An editable install starts more slowly."""
    folder = CACHE / "wheel"
    pip = [folder / VENV_PROGRAMS / "pip", "install", "--quiet"]
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    with tempfile.TemporaryDirectory() as copy:
        copy_the_source(copy)
        subprocess.run([*pip, copy], check=True, capture_output=True)
    return str(folder / VENV_PROGRAMS / "lcs")
