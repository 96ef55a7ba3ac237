"""The Windows builds of Python and Node under Wine, with this checkout installed in them.

`python -m lab.wine ARGUMENTS` runs that Python.
"""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path, PureWindowsPath

from . import install

ROOT = Path(__file__).resolve().parents[2]
FOLDER = install.CACHE / "wine"
PROGRAMS = FOLDER / "env"
CONDA_PACKAGES = ["python=3.11", "nodejs=22"]
"""Python 3.12 crashes in Wine 8."""
OLDER_VERSIONS = {"pydantic": "2.7.0", "pydantic_core": "2.18.1", "pydantic-settings": "2.4.0", "tiktoken": "0.7.0"}
"""Newer wheels that are built with Rust need bcryptprimitives.dll, which Wine 8 lacks."""
TEST_PACKAGES = ["filelock", "hypothesis", "pyte", "pytest", "pytest-timeout", "pytest-xdist", "respx"]
BUILD_PACKAGES = ["pip", "setuptools"]


def windows_path(path):
    """Return the name that a file of this machine has under Wine."""
    return str(PureWindowsPath("Z:", Path(path).absolute()))


def environment():
    """Return this process's environment, with what a `command` needs."""
    folders = [PROGRAMS, PROGRAMS / "Library/bin", PROGRAMS / "Scripts"]
    return os.environ | {
        "WINEPREFIX": str(FOLDER / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",  # or a new prefix would offer to download .NET and a browser
        "WINEPATH": ";".join(map(windows_path, folders)),
        "LAB_NODE": windows_path(PROGRAMS / "node.exe"),
        # pip may not reach an index from inside Wine, so it builds with the installed setuptools. That takes a "0".
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_NO_INDEX": "1",
        "PYTHONPATH": ";".join(map(windows_path, [ROOT, ROOT / "tests"])),
    }


def command(*arguments):
    """Return the command that runs Windows' Python with these arguments, having installed what is missing.

    Under Wine 8, Python starts with pipes for its standard streams, and not with files.
    """
    return [*_python(), *map(str, arguments)]


@functools.cache
@install.one_at_a_time
def _python():
    if not (wine := shutil.which("wine")):
        raise install.NotPackaged("Wine was not found. On Debian, run: apt-get install wine wine64")
    python = [wine, str(PROGRAMS / "python.exe")]
    if not (PROGRAMS / "python.exe").exists():
        install.create_conda_environment("Python for Windows", PROGRAMS, "--platform", "win-64", *CONDA_PACKAGES)
    if not (FOLDER / "prefix/system.reg").exists():
        install.run("a Wine prefix", wine, "winecfg", "-v", "win10", env=environment())

    pinned = (ROOT / "scripts/constraints.txt").read_text("utf-8")
    wanted = "\n".join([str(ROOT), (ROOT / "pyproject.toml").read_text("utf-8"), pinned])
    wanted += "linked" if (ROOT / "littlecoder_status/watchdog").exists() else ""  # the install would rely on the link
    installed = FOLDER / "installed"
    if not installed.exists() or installed.read_text("utf-8") != wanted:
        _install_dependencies(pinned)
        # Only Windows' own pip makes lcs.exe.
        pip = [*python, "-m", "pip", "install", "--no-deps", "--editable", windows_path(ROOT)]
        install.run("lcs for Windows", *pip, env=environment())
        installed.write_text(wanted, "utf-8")
    return python


def _install_dependencies(pinned):
    """Install Windows' wheels from outside Wine, where the user's certificates and settings apply."""
    lines = [line for line in pinned.splitlines() if line.partition("==")[0] not in OLDER_VERSIONS]
    lines += [f"{name}=={version}" for name, version in OLDER_VERSIONS.items()]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(lines), "utf-8")
        platform = ["--python", sys.executable, "--python-platform", "windows", "--python-version", "3.11"]
        packages = ["--constraint", constraints, "--requirement", ROOT / "pyproject.toml"]
        packages += TEST_PACKAGES + BUILD_PACKAGES
        target = ["--target", PROGRAMS / "Lib/site-packages"]
        install.run("the dependencies for Windows", install.uv(), "pip", "install", *platform, *target, *packages)


def main():
    try:
        python = command(*sys.argv[1:])
    except install.Missing as reason:
        sys.exit(str(reason))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(python, env=environment(), **pipes) as running:
        running.stdin.close()
        while output := running.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    sys.exit(running.returncode)


if __name__ == "__main__":
    main()
