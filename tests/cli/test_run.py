"""`lcs run`, as a process."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from lab.agent import Agent, tool
from lab.apis import CHAT, Say, events_in
from lab.llama import free_port
from lab.marks import windows_lacks
from lab.product import LCS, Proxy, eventually, lcs, status, totals
from lab.tmux import Tmux
from littlecoder_status.conversation import journal

TESTS = str(Path(__file__).parent.parent)


@pytest.fixture
def wrapped(keep, server):
    return keep(Proxy(server.url, {}))


def run(server, *command, **options):
    return subprocess.run([LCS, "run", "--upstream", server.url, "--", *command], capture_output=True, **options)


def test_without_a_terminal_input_output_and_exit_code_are_untouched(server):
    echo = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.exit(7)"
    done = run(server, sys.executable, "-c", echo, input=b"\xff\x1b[r\r\n")
    assert done.returncode == 7
    assert done.stdout == b"\xff\x1b[r\r\n"


@windows_lacks("POSIX signals")
def test_an_agent_that_a_signal_ended_has_the_exit_code_that_a_shell_gives(server):
    assert run(server, "sh", "-c", "kill -9 $$").returncode == 137


@windows_lacks("POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_agent(server, number):
    command = [
        LCS,
        "run",
        "--upstream",
        server.url,
        "--",
        "sh",
        "-c",
        "trap 'exit 5' TERM INT; echo up; while sleep .05; do :; done",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as running:
        running.stdout.readline()
        running.send_signal(number)
    assert running.returncode == 5


@windows_lacks("POSIX signals")
def test_under_nohup_a_hang_up_ends_neither_lcs_nor_the_agent(server):
    command = ["nohup", LCS, "run", "--upstream", server.url, "--", "sh", "-c", "kill -HUP $PPID $$; echo alive"]
    assert subprocess.check_output(command, stdin=subprocess.DEVNULL, start_new_session=True) == b"alive\n"


@windows_lacks("file modes")
def test_a_file_that_cannot_be_run_is_one_line(server):
    done = run(server, __file__)
    assert done.returncode == 126
    assert done.stderr.count(b"\n") == 1
    assert b"Permission denied" in done.stderr


def test_a_missing_command_or_server_is_one_line_before_anything_starts(server, tmp_path):
    missing = run(server, "no-such-agent")
    assert missing.returncode == 127
    assert missing.stderr.count(b"\n") == 1
    assert b"was not found" in missing.stderr
    down = f"http://127.0.0.1:{free_port()}"
    touch = [sys.executable, "-c", "import sys; open(sys.argv[1], 'w')", tmp_path / "ran"]
    [said] = lcs("run", "--upstream", down, "--", *touch, expect=1).stderr.splitlines()
    assert f"no answer from {down}" in said
    assert not (tmp_path / "ran").exists()


def test_two_wrapped_agents_each_have_their_own_line(keep, server, tmp_path):
    def start(model):
        ask = f"Agent(os.environ['OPENAI_BASE_URL'][:-3], model='{model}').ask('Go.'); input()"
        (tmp_path / f"{model}.py").write_text(f"import os; from lab.agent import Agent; {ask}")
        tmux = keep(Tmux(os.environ | {"PYTHONPATH": TESTS}, tmp_path))
        tmux.type(f"{LCS} run --upstream {server.url} -- {sys.executable} {model}.py")
        tmux.wait_until(lambda screen: screen[-1].startswith("↑"))
        return tmux

    first, second = start("one"), start("two")
    assert first.screen()[-1][-3:] == "one"
    assert second.screen()[-1][-3:] == "two"


@pytest.mark.parametrize("headers", [{}, {"x-session-id": "b", "x-parent-session-id": "a"}])
def test_a_sub_agent_is_watched_but_does_not_take_over_the_line(wrapped, server, headers):
    server.script.append(Say(calls=[("c", "task", {})]))
    Agent(wrapped.url).ask("Go.")
    before = status()
    helper = Agent(wrapped.url, tools=[tool("read")], headers=headers)
    helper.add_user("Look around.").explain(5500)
    helper.read(1500)
    assert len(server.of_kind("summary")) == 1
    assert status() == before
    Agent(wrapped.url).ask("A new session.")
    assert totals() == server.totals(server.seen[-1:])


def test_other_requests_go_on_during_a_compaction_and_do_not_disturb_it(wrapped, server):
    finish = threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and not finish.wait(30)
    main = Agent(wrapped.url)
    main.add_user("Go.").explain(5500)
    compacting = threading.Thread(target=main.read, args=(1500,))
    compacting.start()
    eventually(lambda: server.of_kind("summary"))
    Agent(wrapped.url, tools=None).add_user("Title:").send()
    Agent(wrapped.url, system="Helper.", tools=[tool("grep")]).ask("Search.")
    assert status()["watchdog"] == "compacting"
    finish.set()
    compacting.join()
    assert status()["compactions"] == 1
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


def test_progress_is_on_the_line_and_not_in_the_agents_stream(wrapped, server, monkeypatch):
    monkeypatch.setattr(journal, "HEARTBEAT_SECONDS", 0.02)
    shown = []

    def slowly(body):
        progress, *rest = CHAT.stream(body, Say("Hi"), 12000, 500)
        yield progress
        shown.append(eventually(lambda: "reading" in (line := lcs("status", "--tmux").stdout) and line))
        yield from rest

    server.intercept = lambda handler, seen: handler.send_events(slowly(seen.body))
    response = Agent(wrapped.url).ask("Go.")
    assert [data["choices"][0]["delta"].get("content") for data in events_in(response.content)] == [None, "Hi", None]
    assert "reading 50% of 12k at 500 tok/s, ~12s left" in shown[0]
    assert "reading" not in lcs("status", "--tmux").stdout


def test_a_metered_agent_is_one_conversation_and_never_edited(keep, server):
    proxy = keep(Proxy(server.url, {"metered_only": True}))
    Agent(proxy.url, tools=None).ask("One history.")
    agent = Agent(proxy.url, tools=None).add_user("Another.").add_reads(5500).add_reads(1500)
    agent.send()
    assert server.seen[-1].messages == agent.body["messages"]
    assert totals() == server.totals()
    assert "only meters" in lcs("compact", expect=1).stderr


def test_the_tmux_line_has_tmux_colours_and_keeps_a_name_as_text(keep, proxy, tmp_path):
    assert "lcs run" in lcs("status", "--tmux").stdout
    name = "#[bg=red]#{pid}#(touch ran)%H##"
    Agent(proxy.url, model=name).add_user("Go.").read(6000)
    assert "#[fg=yellow]7" in lcs("status", "--tmux").stdout
    inner, outer = keep(Tmux(os.environ, tmp_path)), keep(Tmux(os.environ, tmp_path))
    inner("set", "status-format[0]", f"#({LCS} status --tmux)")
    outer.type(f"TMUX= {' '.join(inner.command)} attach")
    assert outer.wait_for("(auto)")[-1] == status()["line"]


def test_a_headless_run_ends_with_a_few_lines_on_stderr(server):
    script = """
import os; from lab.agent import Agent, filler
agent = Agent(os.environ["OPENAI_BASE_URL"][:-3]).add_user("Go.")
for _ in range(4): agent.read(4000)
agent.system = filler(9000)
print(agent.read(10, expect=400).status_code)"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    command = [LCS, "run", "--upstream", server.url, "--", sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    totals, actions, *balance, error = done.stderr.splitlines()
    assert done.stdout == "400\n"
    assert totals == f"lcs: {status()['line'].replace('stopped', 'auto')}"
    assert "lcs: It made 3 compactions, 3 without a summary." in balance
    assert actions.startswith("lcs: 3 compactions, 1 refusal.")
    assert "give the server a larger window" in error
