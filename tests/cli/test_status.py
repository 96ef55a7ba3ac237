"""`lcs status`, and the line that it prints."""

import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from lab.agent import Agent
from lab.apis import Say, unfinished_stream
from lab.marks import windows_lacks
from lab.product import LCS, Proxy, Served, eventually, lcs, status


def test_watch_follows_from_before_the_first_request(proxy):
    command = [LCS, "status", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as watching:
        try:
            assert "lcs serve" in watching.stderr.readline()
            Agent(proxy.url).ask("Go.")
            assert next(now for line in watching.stdout if (now := json.loads(line))["input"]) == status()
        finally:
            watching.terminate()


@windows_lacks("SIGINT for a single process")
def test_ctrl_c_ends_a_watch_without_an_error(agent):
    agent.ask("Go.")
    with subprocess.Popen([LCS, "status", "--watch", "--json"], stdout=subprocess.PIPE) as watching:
        watching.stdout.readline()
        watching.send_signal(signal.SIGINT)
    assert watching.returncode == 0


@pytest.mark.parametrize("command", [["status"], ["status", "--json"], ["compact"], ["clear"]])
def test_with_nothing_recorded_they_say_how_to_start(command):
    assert "lcs serve" in lcs(*command, expect=1).stderr


@pytest.mark.parametrize("command", [["status", "--tmux"], ["statusline"]])
def test_the_status_lines_do_not_load_the_settings(command):
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imported = subprocess.run([LCS, *command], env=traced, input=b"{}", capture_output=True, check=True).stderr
    assert b"littlecoder_status" in imported
    assert b"pydantic" not in imported


def test_the_line_shows_the_state_of_the_proxy_that_is_running(keep, agent, proxy, server):
    agent.ask("Go.")
    assert "(auto)" in status()["line"]
    proxy.close()
    assert "(stopped)" in status()["line"]
    assert (status()["watchdog"], status()["proxy_running"]) == ("off", False)
    keep(Proxy(server.url, LITTLE_CODER_NO_COMPACT_WATCHDOG="1"))
    assert "(" not in status()["line"]
    assert (status()["watchdog"], status()["proxy_running"]) == ("off", True)


def test_a_proxy_that_was_killed_soon_counts_as_stopped(keep, server):
    served = keep(Served(server.url))
    Agent(served.url).ask("Go.")
    served.process.kill()
    with patch("time.time", return_value=time.time() + 16):
        assert "(stopped)" in status()["line"]


def test_status_shows_the_reading_progress(keep, server):
    release = threading.Event()

    def reading():
        progress = {"total": 4000, "cache": 0, "processed": 1000, "time_ms": 1000}
        yield f"data: {json.dumps({'choices': [], 'prompt_progress': progress})}\n\n".encode()
        release.wait(30)

    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_events(reading())
    with ThreadPoolExecutor() as pool:
        pool.submit(Agent(keep(Proxy(server.url, {})).url).ask, "Go.")
        eventually(lambda: server.of_kind("turn"))
        line = eventually(lambda: "reading 2" in (shown := lcs("status").stdout) and shown)
        release.set()
    assert "reading 25% of 4.0k at 1.0k tok/s, ~3.0s left" in line


@pytest.mark.every_api
def test_the_speed_is_the_servers_own_or_unknown(agent, api):
    agent.ask("Go.")
    reading, writing = (500, 40) if api.name == "chat" else (None, None)
    assert (status()["reading_tokens_per_second"], status()["writing_tokens_per_second"]) == (reading, writing)
    shown = f"speed: reading {reading or '?'} tok/s, writing {writing or '?'} tok/s."
    assert shown in lcs("why").stdout
    assert shown in lcs("report", "--output", "-").stdout


@pytest.mark.parametrize(
    ("is_llamacpp", "shown"), [(True, "40 tok/s, read 500 tok/s"), (False, "? tok/s, read ? tok/s")]
)
def test_the_speed_is_on_the_line_while_a_reply_is_under_way(agent, server, is_llamacpp, shown):
    def slowly(seen):
        reply = (seen.body, Say("Hello there."), 100, 0)
        deltas = unfinished_stream(seen.api, *reply)
        yield from deltas
        lines.append(eventually(lambda: f"writing {shown}" in (line := status()["line"]) and line))
        yield from seen.api.stream(*reply)[len(deltas) :]

    lines = []
    server.engine.routes = server.engine.routes if is_llamacpp else set()
    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_events(slowly(seen))
    agent.ask("Go.")
    assert f" · writing {shown}  " in lines[0]
    assert "tok/s" not in status()["line"]
