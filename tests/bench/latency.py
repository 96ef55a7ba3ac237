"""The time that the proxy adds to a turn that needs no compaction."""

import json
import secrets
import sysconfig
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from lab.agent import Agent
from lab.product import Served, installed_from_the_wheel
from littlecoder_status import settings
from littlecoder_status.store import Store
from littlecoder_status.store.database import Database
from littlecoder_status.store.records import Conversation, Response, Visit
from littlecoder_status.watchdog.meter import Usage

from .instant import InstantServer, post

MODULES = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
SOURCE = "".join(path.read_text("utf-8") for path in MODULES[:100])


def result(number):
    start = number * 2100 % (len(SOURCE) - 2100)
    return SOURCE[start : start + 2100]


def history_of(size, url="", task="Go."):
    """An agent that has read about that many bytes."""
    agent = Agent(url).add_user(task)
    for n in range(size // 2400):
        agent.add_calls(("read", {"path": f"src/file{n}.py"}, result(n)))
    return agent


def milliseconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def exchange(url, raw):
    with closing(post(url, raw)) as connection:
        assert connection.getresponse().read().endswith(b"[DONE]\n\n")


def added_time(server, size, turns):
    """Medians, over a conversation of that many bytes that grows by a little each turn: added, and the baseline."""
    agent, samples = history_of(size), []
    with closing(Served(server.url, command=installed_from_the_wheel())) as served:
        for _ in range(turns):
            raw = json.dumps(agent.add_reads(1).body).encode()
            through, direct = (milliseconds(exchange, url, raw) for url in (served.url, server.url))
            samples.append((through - direct, milliseconds(lambda raw: json.dumps(json.loads(raw)), raw)))
    return map(median, zip(*samples[5:], strict=True))


def fill_the_store():
    with closing(Database(settings.load().store_path)) as database:
        store = Store(database)
        for _ in range(1000):
            name = secrets.token_hex(8)
            store.add(Conversation(name, name, time.time() - 60, Visit(time.time() - 60)), opening=name)
            for turn in range(100):
                store.add_response(name, Response(turn, "turn", 16384, 80, Usage(500, 50, 9000)))


def measure(_):
    with closing(InstantServer()) as server:
        small, baseline = added_time(server, 500_000, 105)
        yield (
            f"500 KB turn: +{small:.1f} ms; loads + dumps {baseline:.1f} ms; {small / baseline:.1f}x (target 4x)",
            small <= 4 * baseline,
        )
        large, _ = added_time(server, 5_000_000, 35)
        yield f"5 MB turn: +{large:.1f} ms; {large / small:.1f}x the 500 KB figure (target 10x)", large <= 10 * small
        fill_the_store()
        full, _ = added_time(server, 500_000, 105)
        yield (
            f"500 KB turn, 100,000 responses stored: +{full:.1f} ms; {full / small:.2f}x (target: within noise, 1.25x)",
            full <= 1.25 * small,
        )
