"""A long stream, through the proxy and direct."""

import time
from contextlib import closing
from statistics import median

from lab.agent import Agent
from lab.product import Served

from .instant import CHUNK, CHUNKS, InstantServer, post


def per_chunk(server, url, mode):
    """In lockstep the server writes a chunk only once the last has arrived, so holding one back would time out."""
    start = time.perf_counter()
    with closing(post(url, Agent("").add_user("Go.").body, **{"x-stream": mode})) as connection:
        answer = None
        for _ in range(CHUNKS):
            if mode == "lockstep":
                server.release_a_chunk()
            answer = answer or connection.getresponse()
            assert answer.read(len(CHUNK)) == CHUNK
        answer.read()
    return (time.perf_counter() - start) * 1000 / CHUNKS


def measure(_):
    with closing(InstantServer()) as server, closing(Served(server.url)) as served:
        for mode in ("burst", "lockstep"):
            rounds = [[per_chunk(server, url, mode) for url in (served.url, server.url)] for _ in range(5)]
            through, direct = map(median, zip(*rounds, strict=True))
            added = through - direct
            yield (
                f"{CHUNKS} chunks, {mode}: +{added:.3f} ms each; direct {direct:.3f} ms (target +0.1 ms)",
                added <= 0.1,
            )
