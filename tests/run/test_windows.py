"""`lcs run` and `lcs serve` with the console and the processes of Windows."""

import ctypes
import json
import socket
import subprocess
import sys
import textwrap

import pytest

from lab.product import eventually

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows has its console and job objects.")

LCS = [sys.executable, "-m", "littlecoder_status"]


@pytest.fixture
def wrapped(server, tmp_path, monkeypatch):
    """Return the command that runs a Python script as the agent."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def command(script):
        (tmp_path / "agent.py").write_text(textwrap.dedent(script), "utf-8")
        return [*LCS, "run", "--upstream", server.url, "--", sys.executable, "agent.py"]

    return command


def in_a_console(tmp_path, script, *arguments):
    """Run a script in a hidden console of its own, and return the value of its variable `result`."""
    beginning = "import ctypes, json, signal, subprocess, sys\nfrom littlecoder_status import windows_console\n"
    ending = "\nwith open('result.json', 'w') as file: json.dump(result, file)"
    command = [sys.executable, "-c", beginning + textwrap.dedent(script) + ending, *arguments]
    subprocess.run(command, cwd=tmp_path, creationflags=subprocess.CREATE_NO_WINDOW, check=True, timeout=100)
    return json.loads((tmp_path / "result.json").read_text())


def test_the_title_has_the_line_as_text_until_the_agent_ends(wrapped, tmp_path):
    command = wrapped("""
        import json, os, pathlib, time, urllib.request
        from littlecoder_status import windows_console
        body = {"model": "a\\x1b]0;b\\x07", "messages": [{"role": "user", "content": "Go."}]}
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()).read()
        windows_console.set_title("the agent's own")
        while not (title := windows_console.title()).startswith("↑"):
            time.sleep(0.05)
        pathlib.Path("title").write_text(title, "utf-8")
    """)
    shell = """
        windows_console.set_title("the shell's")
        result = [subprocess.call(sys.argv[1:]), windows_console.title()]
    """
    assert in_a_console(tmp_path, shell, *command) == [0, "the shell's"]
    title = (tmp_path / "title").read_text("utf-8")
    assert "/8.2k (auto)" in title
    assert title.isprintable()


def test_input_from_nul_is_no_terminal(tmp_path):
    ask = "import sys; from littlecoder_status.run.child import has_terminal; sys.exit(10 + has_terminal())"
    shell = "result = [subprocess.call(sys.argv[1:], stdin=given) - 10 for given in (None, subprocess.DEVNULL)]"
    assert in_a_console(tmp_path, shell, sys.executable, "-c", ask) == [True, False]


def test_the_console_is_made_to_act_on_escape_sequences(tmp_path):
    shell = """
        output, mode = ctypes.c_void_p(ctypes.windll.kernel32.GetStdHandle(-11)), ctypes.c_ulong()
        ctypes.windll.kernel32.SetConsoleMode(output, 3)
        subprocess.call(sys.argv[1:])
        ctypes.windll.kernel32.GetConsoleMode(output, ctypes.byref(mode))
        result = mode.value
    """
    assert in_a_console(tmp_path, shell, *LCS, "--version") == 7


PRESS_A_KEY = """
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # the test may have inherited "ignore Ctrl-C"
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)
    started = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    try:
        started.stdout.readline()
        ctypes.windll.kernel32.GenerateConsoleCtrlEvent(getattr(signal, sys.argv[1]), 0)
        result = [started.communicate(timeout=40)[0].decode(), started.returncode]
    finally:
        started.kill()
"""
IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
KEYS = [
    "CTRL_C_EVENT",
    pytest.param("CTRL_BREAK_EVENT", marks=pytest.mark.skipif(IS_WINE, reason="Wine 8 delivers no Ctrl-Break.")),
]


@pytest.mark.parametrize("key", KEYS)
def test_serve_ends_quietly_at_a_key(server, tmp_path, key):
    assert in_a_console(tmp_path, PRESS_A_KEY, key, *LCS, "serve", "--port", "0", "--upstream", server.url) == ["", 0]


@pytest.mark.parametrize("key", KEYS)
def test_in_a_run_the_keys_are_the_agents(wrapped, tmp_path, key):
    command = wrapped("""
        import signal, sys, time
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: sys.exit(7))
        print("ready", flush=True)
        while True:
            time.sleep(0.05)
    """)
    assert in_a_console(tmp_path, PRESS_A_KEY, key, *command)[1] == 7


def test_serve_has_a_handler_for_ctrl_break(server):
    script = """if True:
        import signal
        from littlecoder_status.cli import lcs, serve
        serve._say = lambda _: signal.raise_signal(signal.SIGBREAK)
        lcs()
    """
    command = [sys.executable, "-c", script, "serve", "--port", "0", "--upstream", server.url]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_exit_code_of_32_bits_is_passed_on(wrapped):
    command = wrapped("import ctypes; ctypes.windll.kernel32.ExitProcess(0xC000013A)")
    assert subprocess.run(command, capture_output=True).returncode == 0xC000013A


@pytest.fixture
def helper(tmp_path):
    """Return a socket, to which helper.py connects and echoes one byte."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"import socket; line = socket.create_connection({listener.getsockname()}); line.send(line.recv(1))"
        (tmp_path / "helper.py").write_text(script)
        yield listener


def has_ended(connection):
    try:
        return not connection.recv(1)
    except ConnectionError:
        return True


def test_the_agent_and_its_children_end_when_lcs_is_killed(wrapped, helper):
    command = wrapped("import subprocess, sys; subprocess.call([sys.executable, 'helper.py'])")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as lcs, helper.accept()[0] as line:
        lcs.kill()
        line.settimeout(30)
        assert has_ended(line)


def test_what_the_agent_leaves_running_lives_on_even_in_the_runs_folder(wrapped, helper):
    command = wrapped("""
        import os, subprocess, sys
        with open(os.path.join(os.environ["LCS_RUN"], "held"), "w") as held:
            subprocess.Popen([sys.executable, "helper.py"], stdin=subprocess.DEVNULL, stdout=held, stderr=held)
        sys.exit(5)
    """)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as lcs, helper.accept()[0] as line:
        assert eventually(lcs.poll) == 5
        line.send(b"x")
        assert line.recv(1) == b"x"
