"""A real llama-server as the engine behind the scripted model."""

import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from . import install
from .agent import client

TEMPLATE = Path(__file__).with_name("strict.jinja")
ADVISED_FLAGS = ("--ctx-checkpoints", "128")
"""For a hybrid model."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def has_flag(flag):
    return flag in subprocess.run([install.llama_server(), "--help"], capture_output=True, text=True).stdout


def is_healthy(url):
    try:
        return client().get(f"{url}/health", timeout=5).is_success
    except httpx.TransportError:
        return False


class Llama:
    def __init__(self, window, *flags, hybrid=False):
        self.is_hybrid = hybrid
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start(window, *flags)

    def start(self, window, *flags):
        self.window = window
        self._written = {}
        model = ["-m", install.hybrid_model() if self.is_hybrid else install.model(), "-c", window] if window else []
        command = [install.llama_server(), *model, "-np", 1, "-t", 1, "--offline", "--chat-template-file", TEMPLATE]
        command += ["--host", "127.0.0.1", "--port", self.port, *flags]
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log)
            for _ in range(600):
                if self._process.poll() is not None:
                    break
                if is_healthy(self.url):
                    return
                time.sleep(0.1)
            self.close()
            log.seek(0)
            raise RuntimeError(f"llama-server did not start: {log.read()[-2000:].decode(errors='replace')}")

    def close(self):
        self._process.terminate()  # so that a router ends its children
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._process.kill()
        self._process.wait()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def ask(self, method, path, body=None):
        answer = client().request(method, self.url + path, json=body, timeout=600)
        value = answer.json()
        for slot in value if path == "/slots" and answer.is_success else []:
            if slot.get("id_task") in self._written:
                slot["next_token"] = [{"n_decoded": self._written[slot["id_task"]]}]
        return answer.status_code, value

    def wrote(self, tokens):
        """The latest reply was scripted, and its slot is to report that reply's length."""
        status, slots = self.ask("GET", "/slots")
        if status == 200:
            self._written[max(slot.get("id_task", -1) for slot in slots)] = tokens

    def forget(self):
        """Fill the slot with something else, behind the proxy's back."""
        self.ask("POST", "/completion", {"prompt": "?", "n_predict": 2})

    def read(self, api, body):
        """Have the prompt really read. Returns (200, (fresh, cached)), or the server's refusal."""
        status, answer = self.ask("POST", api.path, api.only_to_read(body))
        return status, api.counts(answer) if status == 200 else answer
