"""Time and peak memory for a history of 200 screenshots of 1 MB, and the refusal of one that is past the limit."""

import base64
import json
import resource
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx

from lab.agent import Agent, client, with_an_image
from lab.product import Served
from lab.screenshots import Sighted, png
from lab.scripted import Scripted

COUNT = 200
CAP = 1200 * 1024 * 1024
"""This is on the proxy's address space, which is far more than what is resident."""


def peak_megabytes(served):
    status = Path(f"/proc/{served.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def add_a_screenshot(agent, number):
    image = with_an_image("An image.", base64.b64encode(png(number)).decode())
    return agent.add_calls(("read", {"path": f"{number}.png"}, image))


def timed(agent):
    raw = json.dumps(agent.body).encode()
    chunks = (raw[at : at + 2**20] for at in range(0, len(raw), 2**20))
    started = time.monotonic()
    client().post(agent.url + agent.api.path, content=chunks).raise_for_status()
    return time.monotonic() - started, len(raw) / 1e6


def measure(_):
    with closing(Scripted(Sighted(32768))) as server, closing(Served(server.url)) as served:
        agent = Agent(served.url).add_user("Look at each.")
        for number in range(COUNT):
            add_a_screenshot(agent, number)
        first, size = timed(agent)
        later = sorted(timed(add_a_screenshot(agent, COUNT + number))[0] for number in range(5))[2]
        peak = peak_megabytes(served)
    yield (
        f"screenshots: a request of {size:.0f} MB with {COUNT} images takes {later:.1f} s ({first:.1f} s the first "
        f"time, with its compaction), at a peak of {peak:.0f} MB (target: under twice its size)",
        peak < 2 * size,
    )
    yield past_the_limit()


def past_the_limit():
    def endless():
        yield b'{"messages": ['
        for number in range(1000):
            yield b'"%s",' % (b"%04d" % number * 350_000)

    with closing(Scripted(Sighted(32768))) as server, closing(Served(server.url)) as served:
        resource.prlimit(served.process.pid, resource.RLIMIT_AS, (CAP, CAP))
        started = time.monotonic()
        status = None
        with suppress(httpx.TransportError):
            status = client().post(f"{served.url}/v1/chat/completions", content=endless()).status_code
        seconds = time.monotonic() - started
        goes_on = Agent(served.url).ask("Go.", expect=None).is_success
        peak = peak_megabytes(served)
    return (
        f"screenshots: 1.4 GB of unknown length, under a cap of {CAP / 2**20:.0f} MB, "
        f"gets {status} in {seconds:.1f} s, at a peak of {peak:.0f} MB; "
        f"the next request is {'answered' if goes_on else 'NOT answered'}",
        status == 413 and goes_on,
    )
