"""A server that does no work, in a process of its own, so that what is timed is the proxy."""

import http.client
import itertools
import json
import multiprocessing
import random
import threading
from urllib.parse import urlsplit

from lab.agent import WORDS
from lab.apis import CHAT, Say, event
from lab.scripted import Handler, Scripted
from lab.stand_in import StandIn


def _chunk(word):
    choice = {"index": 0, "delta": {"content": f" {word}"}, "finish_reason": None}
    return event(
        {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "tiny", "choices": [choice]}
    )


CHUNKS = [_chunk(word) for word in random.Random(0).choices(WORDS, k=5000)]
"""Words in no order, since lcs would stop a reply that repeats itself."""


def _serve(pipe):
    class Instant(Handler):
        def do_POST(self):
            size = len(self.rfile.read(int(self.headers["Content-Length"])))
            mode = self.headers.get("x-stream")
            chunks = (chunk for chunk in (CHUNKS if mode else []) if mode == "burst" or pipe.recv_bytes())
            self.send_events(itertools.chain(chunks, CHAT.stream({}, Say("Hi"), 1, size // 4)))

    server = Scripted(StandIn(100_000_000))
    server.RequestHandlerClass = Instant
    pipe.send(server.url)
    threading.Event().wait()


class InstantServer:
    def __init__(self):
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        self.url = self._pipe.recv()

    def release_a_chunk(self):
        self._pipe.send_bytes(b"go")

    def close(self):
        self._process.terminate()


def post(url, body, **headers):
    """The connection, once the request is sent."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)
    connection.request("POST", CHAT.path, body if isinstance(body, bytes) else json.dumps(body), headers)
    return connection
