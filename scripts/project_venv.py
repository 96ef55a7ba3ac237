"""The project's .venv, for the scripts beside this file. They may be started by an older Python than lcs needs."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
PYTHON = PROGRAMS / ("python.exe" if sys.platform == "win32" else "python")


def activate(extra):
    """Make .venv if need be, install the project with this extra, and put it first on PATH, with tests/ importable."""
    if not PYTHON.exists():
        run(_new_enough_python(), "-m", "venv", VENV)
    constraints = ROOT / "scripts/constraints.txt"
    wanted = (ROOT / "pyproject.toml").read_bytes() + constraints.read_bytes()
    # The install relies on a link to this folder if there is one, so it is renewed when the link goes.
    wanted += b"linked" if (ROOT / "littlecoder_status/watchdog").exists() else b""
    installed = VENV / f"installed-{extra}"
    if not installed.exists() or installed.read_bytes() != wanted:
        print(f"Installing the project and its '{extra}' dependencies in .venv ...", file=sys.stderr)
        # Most of what is installed is never imported, so it is compiled on first use.
        options = ["--quiet", "--no-compile", "--constraint", constraints]
        run(PYTHON, "-m", "pip", "install", *options, "--editable", f"{ROOT}[{extra}]")
        installed.write_bytes(wanted)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of the tests' many processes would compile lcs anew
    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])
    os.environ["PYTHONPATH"] = str(ROOT / "tests")


def _new_enough_python():
    check = "import sys; sys.exit(sys.version_info < (3, 11))"
    for name in [sys.executable, "python3.15", "python3.14", "python3.13", "python3.12", "python3.11", "python"]:
        python = shutil.which(name)
        if python and subprocess.run([python, "-c", check], capture_output=True).returncode == 0:
            return python
    sys.exit("Python 3.11 or newer was not found on PATH.")


def exit_code_of(*command):
    """Run a command to its end. Ctrl-C reaches it too, and it decides what to do about that."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call([str(part) for part in command])
    finally:
        signal.signal(signal.SIGINT, previous)


def run(*command):
    """Run a command, and end the script if it fails."""
    if code := exit_code_of(*command):
        sys.exit(code)
