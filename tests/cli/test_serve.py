"""`lcs serve`."""

import os
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from lab.agent import Agent, client
from lab.llama import free_port
from lab.marks import windows_lacks
from lab.product import LCS, Served, eventually, lcs, status
from lab.stories import stay_at_work
from littlecoder_status.agents import routing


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


@windows_lacks("SIGINT for a single process")
def test_ctrl_c_ends_serve_without_an_error(keep, server):
    served = keep(Served(server.url))
    Agent(served.url).ask("Go.")
    served.process.send_signal(signal.SIGINT)
    assert served.process.wait() == 0


@windows_lacks("pty")
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color(proxy, no_color, coloured):
    Agent(proxy.url).add_user("Go.").read(6000)
    ours, theirs = os.openpty()
    subprocess.run([LCS, "status"], stdout=theirs, env=os.environ | {"NO_COLOR": no_color}, check=True)
    assert (b"\x1b[33m7" in os.read(ours, 1000)) == coloured
    os.close(ours)
    os.close(theirs)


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


def test_serve_and_doctor_look_on_the_usual_ports(server, monkeypatch):
    server.routes["/v1/models"] = {"data": []}
    ports = [free_port(), server.server_port]
    monkeypatch.setattr(routing, "USUAL_PORTS", ports)
    assert f"lcs takes {server.url}" in lcs("doctor", expect=None).stdout
    assert server.seen
    script = "from littlecoder_status import cli; from littlecoder_status.agents import routing\n"
    script += f"routing.USUAL_PORTS = {ports}; cli.lcs()"
    with subprocess.Popen([sys.executable, "-c", script, "serve", "--port", "0"], stdout=subprocess.PIPE) as served:
        said = served.stdout.readline().decode()
        served.terminate()
    assert f"forwarding to {server.url}" in said
