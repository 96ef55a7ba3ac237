"""The time that the proxy adds to a turn that needs no compaction."""

import json
import secrets
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from lab.agent import Agent
from lab.install import CACHE
from lab.product import Served, installed_from_the_wheel, lcs
from littlecoder_status import settings
from littlecoder_status.store import Store
from littlecoder_status.store.database import Database
from littlecoder_status.store.records import Conversation, Response, Visit
from littlecoder_status.watchdog.meter import Usage

from .instant import InstantServer, post

BASELINE = "f5f3341"
"""The commit of release 0.2.0."""
TARGET_RATIO = 2
WARM_UP_TURNS = 5
PAUSE_SECONDS = 0.03
"""Lets one proxy finish its work after an answer before the other is timed."""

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


def generated_tools(count):
    """Tools like those of MCP servers: most have under 1 KB, and every fifth has 5 KB of nested schemas."""

    def text_field(number):
        return {"type": "string", "description": result(number)[:60]}

    def object_of(fields):
        return {"type": "object", "properties": fields, "required": list(fields)[:1]}

    tools = []
    for number in range(count):
        fields = {f"field_{n}": text_field(number + n) for n in range(4)}
        if number % 5 == 0:
            fields |= {f"group_{n}": object_of(dict(fields)) for n in range(8)}
        function = {"name": f"service_action_{number}", "description": result(number)[:200]}
        tools.append({"type": "function", "function": function | {"parameters": object_of(fields)}})
    return tools


def installed_baseline():
    """Returns the `lcs` of the baseline commit, built once from git's history, or None if the clone lacks it."""
    folder = CACHE / f"wheel-{BASELINE}"
    command = folder / "bin/lcs"
    if not command.exists():
        try:
            archive = subprocess.run(
                ["git", "archive", BASELINE], cwd=Path(__file__).parents[2], check=True, capture_output=True
            )
        except (OSError, subprocess.CalledProcessError):
            return None
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", source], check=True, capture_output=True)
    return str(command)


def serve(server, command, **environment):
    # With a PYTHONPATH, both commands could import the same code.
    return closing(Served(server.url, command=command, PYTHONPATH="", **environment))


class Times(NamedTuple):
    """Medians, in milliseconds."""

    added: float
    added_by_the_baseline: float | None
    loads_and_dumps: float


def added_time(server, agent, turns, baseline=None, **environment):
    """Times a conversation that grows by a little each turn. Both proxies get each turn, so noise hits them alike."""
    with ExitStack() as stack:
        urls = [stack.enter_context(serve(server, installed_from_the_wheel(), **environment)).url]
        if baseline:
            own_store = stack.enter_context(tempfile.TemporaryDirectory())
            environment["LITTLE_CODER_STATE_DIR"] = own_store
            urls.append(stack.enter_context(serve(server, baseline, **environment)).url)
        added = {url: [] for url in urls}
        loads_and_dumps = []
        for turn in range(WARM_UP_TURNS + turns):
            raw = json.dumps(agent.add_reads(1).body).encode()
            for url in reversed(urls) if turn % 2 else urls:
                direct = milliseconds(exchange, server.url, raw)
                added[url].append(milliseconds(exchange, url, raw) - direct)
                time.sleep(PAUSE_SECONDS)
            loads_and_dumps.append(milliseconds(lambda raw: json.dumps(json.loads(raw)), raw))
    medians = [median(added[url][WARM_UP_TURNS:]) for url in urls]
    return Times(medians[0], medians[1] if baseline else None, median(loads_and_dumps[WARM_UP_TURNS:]))


def against_the_baseline(name, times):
    ratio = times.added / times.added_by_the_baseline
    figures = f"+{times.added:.1f} ms; {BASELINE} +{times.added_by_the_baseline:.1f} ms"
    return f"{name}: {figures}; {ratio:.2f}x (target {TARGET_RATIO}x)", ratio <= TARGET_RATIO


def fill_the_store():
    with closing(Database(settings.load().store_path)) as database:
        store = Store(database)
        for _ in range(1000):
            name = secrets.token_hex(8)
            store.add(Conversation(name, name, time.time() - 60, Visit(time.time() - 60)), first_words=name)
            for turn in range(100):
                store.add_response(name, Response(turn, "turn", 16384, 80, Usage(500, 50, 9000)))


def measure(_):
    baseline = installed_baseline()
    with closing(InstantServer()) as server:
        times = added_time(server, history_of(500_000), 100, baseline)
        small = times.added
        floor = times.loads_and_dumps
        yield f"500 KB turn: +{small:.1f} ms; loads + dumps {floor:.1f} ms", True
        if baseline:
            yield against_the_baseline("500 KB turn", times)
            agent = history_of(500_000)
            agent.options["tools"] += generated_tools(120)
            name = f"500 KB turn, and 122 tools of {len(json.dumps(agent.options['tools'])) // 1000} KB"
            yield against_the_baseline(name, added_time(server, agent, 100, baseline))
            agent = history_of(100_000, task="Go, in a window that the tools crowd.")
            agent.options["tools"] += generated_tools(120)
            times = added_time(server, agent, 100, baseline, LITTLE_CODER_CONTEXT_WINDOW="131072")
            assert "Shrank" in lcs("log").stdout
            yield against_the_baseline("100 KB turn, and the same tools, which are shrunk in 128k", times)
        else:
            print(f"skipped the ratios to {BASELINE}: this clone does not have that commit.")
        large = added_time(server, history_of(5_000_000), 30).added
        yield f"5 MB turn: +{large:.1f} ms; {large / small:.1f}x the 500 KB figure (target 10x)", large <= 10 * small
        fill_the_store()
        full = added_time(server, history_of(500_000), 100).added
        yield (
            f"500 KB turn, 100,000 responses stored: +{full:.1f} ms; {full / small:.2f}x (target: within noise, 1.25x)",
            full <= 1.25 * small,
        )
