"""Uses lcs on Windows as a user would, from a wheel under Wine, with real pi. Run it as `python -m lab.wine_run`.

The model server is a stand-in outside Wine, on loopback.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from . import homes, install, wine, workload
from .agent import Agent
from .apis import Say
from .misbehaving import SENTENCE, reasoning_loop
from .product import copy_the_source, users_variables
from .scripted import Scripted
from .stand_in import StandIn
from .stories import on_the_brink, stay_at_work
from .wine import windows_path

WINDOW = 8192
PATIENCE_SECONDS = 600
RELAY = """import subprocess, sys
done = subprocess.run(sys.argv[1:], input=sys.stdin.buffer.read(), capture_output=True)
sys.stdout.buffer.write(done.stdout)
sys.stderr.buffer.write(done.stderr)
sys.exit(done.returncode)
"""
"""Under Wine, Node cannot open a pipe that Linux made, so a Windows program makes the pipes."""
NO_KEEP_ALIVE = 'require("node:net").Socket.prototype.setKeepAlive = function () { return this; };'
"""Wine 8 lacks the socket option TCP_KEEPALIVE, and so every `fetch` of Node's would fail with "connect UNKNOWN"."""


class Windows:
    """A user's machine: a home with a space in its name, a project, and lcs in a virtual environment."""

    def __init__(self, folder):
        self.folder, self.home, self.project = folder, folder / "Ann Lee", folder / "project"
        self.programs = self.home / "venv/Scripts"
        self.home.mkdir()
        self.project.mkdir()
        left_out = {"PYTHONPATH", *users_variables()}
        self.environment = {name: value for name, value in wine.environment().items() if name not in left_out}
        self.environment |= {
            "WINEPATH": f"{windows_path(self.programs)};{self.environment['WINEPATH']}",
            "LITTLE_CODER_STATE_DIR": windows_path(self.home / "state"),
            "CLAUDE_CONFIG_DIR": windows_path(self.home / ".claude"),
        }

    def run(self, *command, typed="", expect=0):
        done = subprocess.run(
            wine.command("-c", RELAY, *command),
            env=self.environment,
            cwd=self.project,
            input=typed,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == expect, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def lcs(self, *arguments, **options):
        return self.run(windows_path(self.programs / "lcs.exe"), *arguments, **options)

    def status(self):
        return json.loads(self.lcs("status", "--json").stdout)

    def add_launcher(self, name, script, *variables):
        """Put a Node script on PATH, as npm does."""
        (preloaded := self.folder / "no_keep_alive.cjs").write_text(NO_KEEP_ALIVE, "utf-8")
        lines = ["@ECHO off", *(f'SET "{variable}"' for variable in variables)]
        lines.append(f'node --require "{windows_path(preloaded)}" "{windows_path(script)}" %*')
        (self.programs / f"{name}.cmd").write_text("\n".join(lines) + "\n", "utf-8", newline="\r\n")

    @contextmanager
    def serving(self, upstream):
        """Run `lcs serve`, and yield its URL."""
        command = [wine.command()[0], self.programs / "lcs.exe", "serve", "--port", "0", "--upstream", upstream]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=self.environment, start_new_session=True, **pipes) as served:
            try:
                said = served.stdout.readline().decode()
                found = re.search(r"at (http://\S+)/v1", said)
                assert found, said
                yield found[1]
            finally:
                os.killpg(served.pid, signal.SIGKILL)


def install_the_wheel(windows):
    """The wheel installs, and is the lcs that runs."""
    copy_the_source(source := windows.folder / "source")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", source, source], check=True)
    venv, python = windows_path(windows.programs.parent), windows_path(windows.programs / "python.exe")
    windows.run("python", "-m", "venv", "--system-site-packages", "--without-pip", venv)
    wheel = windows_path(next(source.glob("*.whl")))
    windows.run(python, "-m", "pip", "install", "--no-deps", "--no-index", "--ignore-installed", wheel)
    found = windows.run(python, "-c", "import littlecoder_status.watchdog as module; print(module.__file__)")
    assert found.stdout.startswith(venv), found.stdout
    assert windows.lcs("--version").stdout.startswith("lcs, version")


def serve_and_steer(windows):
    """`lcs serve` compacts, and the steering commands reach the model."""
    with closing(Scripted(StandIn(WINDOW))) as server, windows.serving(server.url) as url:
        stay_at_work(server)
        agent = on_the_brink(Agent(url), "The first task.")

        def next_prompt():
            agent.read(10)
            return server.of_kind("turn")[-1].text

        assert "SCRIPTED SUMMARY" in next_prompt()
        assert windows.lcs("status").stdout.startswith("↑")
        assert "SCRIPTED SUMMARY" in windows.lcs("summary").stdout
        windows.lcs("pin", "Never touch größe.py")
        assert "Never touch größe.py" in next_prompt()
        assert "Never touch größe.py" in windows.lcs("handover").stdout
        windows.lcs("unpin", "1")
        assert "no pins" in windows.lcs("pin").stdout
        agent.explain(2500)
        server.summary = Say("ANOTHER SUMMARY. " + server.summary.text)
        windows.lcs("compact")
        assert "ANOTHER SUMMARY" in next_prompt()
        windows.lcs("compact", "--undo")
        assert "ANOTHER SUMMARY" not in next_prompt()
        windows.lcs("clear")
        agent.add_user("The second task.")
        assert "The first task." not in next_prompt()
        assert server.refused == []


def run_a_launcher(windows):
    """`lcs run` gives a .cmd launcher its arguments and the proxy, and passes on its exit code."""
    script = windows.folder / "agent.mjs"
    script.write_text(
        """const messages = [{ role: "user", content: JSON.stringify(process.argv.slice(2)) }];
        const request = { method: "POST", body: JSON.stringify({ messages }) };
        const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, request);
        console.log((await response.json()).choices[0].message.content);
        process.exitCode = 3;""",
        "utf-8",
    )
    windows.add_launcher("agent", script)
    arguments = ["two words", "a & b", "größe"]
    with closing(Scripted(StandIn(WINDOW))) as server:
        done = windows.lcs("run", "--upstream", server.url, "--", "agent", *arguments, expect=3)
    assert done.stdout.strip() == "All done.", done.stderr
    assert json.loads(server.of_kind("plain")[0].text) == arguments
    assert "No request came" not in done.stderr


def draw_the_statusline(windows):
    """`lcs statusline` installs a command that draws the line."""
    windows.lcs("statusline", "--install")
    command = json.loads((windows.home / ".claude/settings.json").read_text("utf-8"))["statusLine"]["command"]
    assert command.startswith("Z:/") and "Ann' 'Lee" in command, command
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {command}"], encoding="utf-8").splitlines()
    line = windows.run(*words, typed=json.dumps({"context_window": {"used_percentage": 42}})).stdout
    assert line.startswith("ctx 42% · "), line
    assert "Removed" in windows.lcs("statusline", "--uninstall").stdout


def run_pi(windows):
    """Real pi goes through two compactions and a rescued reply."""
    program = Path(install.search_path("pi").split(os.pathsep)[0], "pi").resolve()
    with closing(Scripted(StandIn(WINDOW))) as server:
        reads = workload.reads(workload.modules(windows.project, 24))
        server.script += [*reads[:2], reasoning_loop(), *reads[2:], Say("THE ANSWER.")]
        quiet = homes.pi_environment(windows.home, server.url, WINDOW)
        windows.environment |= {name: quiet[name] for name in quiet if name.startswith(("PI_", "DO_NOT_TRACK"))}
        windows.environment["PI_CODING_AGENT_DIR"] = windows_path(windows.home / ".pi/agent")
        home = windows_path(windows.home)
        windows.add_launcher("pi", program, f"HOME={home}", f"USERPROFILE={home}")  # Wine sets these two itself
        done = windows.lcs("run", "--", "pi", "-p", workload.TASK)
    assert done.stdout.strip() == "THE ANSWER.", done.stdout + done.stderr
    assert "1 rescue" in done.stderr, done.stderr
    assert "lcs run -- pi --session" in done.stderr, "the extension tells lcs of the session"
    assert server.refused == []
    last = server.of_kind("turn")[-1]
    assert workload.TASK in last.text
    assert last.raw.decode().count(SENTENCE.strip()) <= 3
    status = windows.status()
    assert status["compactions"] >= 2, status
    assert status["input"] == server.totals()["input"]
    assert "reasoning repeated itself" in windows.lcs("why").stdout
    assert "repeated itself" in windows.lcs("log").stdout
    assert "tool" in windows.lcs("context").stdout.lower()


STEPS = [install_the_wheel, serve_and_steer, run_a_launcher, draw_the_statusline, run_pi]


def main():
    try:
        wine.command()
        with tempfile.TemporaryDirectory(prefix="lcs-wine-") as folder:
            windows = Windows(Path(folder))
            for step in STEPS:
                step(windows)
                log = windows.home / "state/lcs.log"
                assert not log.exists(), log.read_text("utf-8")
                print(f"Passed: {step.__doc__}", flush=True)
    except install.Missing as reason:
        sys.exit(str(reason))


if __name__ == "__main__":
    main()
