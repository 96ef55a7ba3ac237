import json
import os
import pty
import signal
import subprocess
from urllib.parse import urlsplit

import pytest

from lab.agent import Agent, client
from lab.product import LCS, Served, eventually, lcs, status
from lab.stories import stay_at_work
from littlecoder_status import settings


def test_serve_prints_the_url_the_line_and_the_notices_in_any_locale(keep, server):
    stay_at_work(server)
    served = keep(Served(f"{server.url.upper()}/V1/", LC_ALL="C", PYTHONIOENCODING="ascii"))
    agent = Agent(served.url)
    agent.add_user("Go.").read(6000)
    agent.read(9000)
    eventually(lambda: len(served.said) == 5)
    assert [line.split()[0][0] for line in served.said] == ["P", "↑", "C", "C", "↑"]
    assert served.said[-1] == status()["line"] == lcs("status").stdout.strip()
    assert "\x1b" not in "".join(served.said)
    served.process.send_signal(signal.SIGINT)
    assert served.process.wait() == 0


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color(proxy, no_color, coloured):
    Agent(proxy.url).add_user("Go.").read(6000)
    ours, theirs = pty.openpty()
    subprocess.run([LCS, "status"], stdout=theirs, env=os.environ | {"NO_COLOR": no_color}, check=True)
    assert (b"\x1b[33m7" in os.read(ours, 1000)) == coloured
    os.close(ours)
    os.close(theirs)


def test_watch_follows_from_before_the_first_request(proxy):
    command = [LCS, "status", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as watching:
        assert "lcs serve" in watching.stderr.readline()
        Agent(proxy.url).ask("Go.")
        assert next(now for line in watching.stdout if (now := json.loads(line))["input"]) == status()
        watching.send_signal(signal.SIGINT)
    assert watching.returncode == 0


@pytest.mark.parametrize("command", [["status"], ["status", "--json"], ["compact"], ["clear"]])
def test_with_nothing_recorded_they_say_how_to_start(command):
    assert "lcs serve" in lcs(*command, expect=1).stderr


def test_a_body_that_cannot_be_decoded_gets_400_and_no_traceback(keep, server):
    served = keep(Served(server.url))
    answer = client().post(f"{served.url}/v1/messages", content=b"plain", headers={"content-encoding": "gzip"})
    served.close()
    assert answer.status_code == 400
    assert served.said[1:] == []


def test_a_port_in_use_is_one_line(server):
    port = urlsplit(server.url).port
    said = lcs("serve", "--port", port, "--upstream", "127.0.0.1:1", expect=1).stderr
    assert said == f"Error: Port {port} is in use. Choose another with --port.\n"


def test_it_will_not_forward_to_itself():
    assert "own address" in lcs("serve", "--upstream", "localhost:8686/v1", expect=1).stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LITTLE_CODER_CONTEXT_WINDOW", "32k"),
        ("LITTLE_CODER_CONTEXT_WINDOW", "0"),
        ("LITTLE_CODER_NO_READ_GUARD", "maybe"),
        *(
            ("LLAMACPP_BASE_URL", url)
            for url in ["ftp://box", "http://", "box:port", "box:99999", "a b", "http://me:pw@box"]
        ),
    ],
)
def test_an_unusable_value_is_named(name, value):
    [said] = lcs("serve", env={name: value}, expect=1).stderr.splitlines()
    assert f"{name}={value!r} cannot be used. Set " in said


@pytest.mark.parametrize(("value", "warning"), [("soon", "is not a number; using 80"), ("0.8", "is under one percent")])
def test_a_doubtful_threshold_gets_a_warning(keep, server, value, warning):
    served = keep(Served(server.url, LITTLE_CODER_COMPACT_AT_PERCENT=value))
    assert f"{value!r} {warning}" in served.said[0]


def test_the_flag_beats_the_variable_even_an_unusable_one(keep, server):
    Agent(keep(Served(server.url, LLAMACPP_BASE_URL="ftp://box")).url).ask("Go.")
    assert len(server.seen) == 1


def test_a_variable_may_be_typed_in_any_case_and_a_blank_one_is_unset(monkeypatch):
    monkeypatch.setenv("little_coder_context_window", " 32768.0\r")
    monkeypatch.setenv("LITTLE_CODER_NO_READ_GUARD", "Yes ")
    monkeypatch.setenv("LITTLE_CODER_NO_COMPACT_WATCHDOG", " ")
    chosen = settings.load()
    assert (chosen.context_window, chosen.no_read_guard, chosen.no_watchdog) == (32768, True, False)


@pytest.mark.parametrize("command", [["status", "--tmux"], ["statusline"]])
def test_the_status_lines_do_not_load_the_settings(command):
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imported = subprocess.run([LCS, *command], env=traced, input=b"{}", capture_output=True, check=True).stderr
    assert b"littlecoder_status" in imported
    assert b"pydantic" not in imported
