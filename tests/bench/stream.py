"""A long stream, through the proxy and direct."""

import multiprocessing
import socket
import threading
import time
from contextlib import closing
from statistics import median
from urllib.parse import urlsplit

from lab.agent import Agent
from lab.product import Served

from .instant import CHUNKS, InstantServer, post


def per_chunk(server, url, mode):
    """In lockstep the server writes a chunk only once the last has arrived, so holding one back would time out."""
    start = time.perf_counter()
    with closing(post(url, Agent("").add_user("Go.").body, **{"x-stream": mode})) as connection:
        answer = None
        for chunk in CHUNKS:
            if mode == "lockstep":
                server.release_a_chunk()
            answer = answer or connection.getresponse()
            assert answer.read(len(chunk)) == chunk
        answer.read()
    return (time.perf_counter() - start) * 1000 / len(CHUNKS)


def _relay(listener, upstream):
    def copy(source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)

    while True:
        ends = listener.accept()[0], socket.create_connection(("127.0.0.1", urlsplit(upstream).port))
        for pair in (ends, ends[::-1]):
            threading.Thread(target=copy, args=pair, daemon=True).start()


def bare_relay(upstream):
    """A process that copies bytes between two sockets: the least that any proxy can cost."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        multiprocessing.get_context("spawn").Process(target=_relay, args=(listener, upstream), daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def measure(_):
    # Idle work would repeat a request's headers, and so take chunks that were released for another stream.
    with closing(InstantServer()) as server, closing(Served(server.url, LITTLE_CODER_NO_IDLE_WORK="1")) as served:
        urls = served.url, bare_relay(server.url), server.url
        for mode, target in [("burst", 0.11), ("lockstep", None)]:
            rounds = [[per_chunk(server, url, mode) for url in urls] for _ in range(7)]
            ours, bare, direct = map(median, zip(*rounds, strict=True))
            baselines = f"direct {direct:.3f} ms; a bare relay {bare - direct:+.3f} ms"
            figure = f"{len(CHUNKS)} chunks, {mode}: {ours - direct:+.3f} ms each"
            yield (
                f"{figure}; {baselines} (target {target or 'none held back'})",
                not target or ours - direct <= target,
            )
