"""Installs the real programs that live tests and the demo use, once, into a cache folder."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lcs-lab"
VENV_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
NPM_PACKAGES = {
    "pi": "@earendil-works/pi-coding-agent@1.10.0",
    "old-pi": "@earendil-works/pi-coding-agent@0.79.10",
    "little-coders-pi": "@mariozechner/pi-coding-agent@0.68.1",
    "opencode": "opencode-ai@1.19.5",
    "biome": "@biomejs/biome@2.6.12",
    "ccstatusline": "ccstatusline@2.2.30",
    "cline": "cline@3.0.76",
    "codex": "@openai/codex@0.177.3",
    "qwen": "@qwen-code/qwen-code@0.24.4",
}
MCP_SERVERS = {
    "filesystem": ("@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem"),
    "github": ("@modelcontextprotocol/server-github@2025.4.8", "mcp-server-github"),
    "playwright": ("@playwright/mcp@0.0.86", "playwright-mcp"),
}
"""These are the npm package and the program of each."""
PYPI_PACKAGES = {"aider": "aider-chat==0.86.2", "mini": "mini-swe-agent==2.4.6"}


class Missing(Exception):
    """Something cannot be had here. The message says how to get it."""


class NotPackaged(Missing):
    """The lab cannot install this program, so a test that needs it may skip in CI too."""


def one_at_a_time(install):
    """Tests run in several processes, and none may find half an installation."""

    @functools.wraps(install)
    def locked(*arguments, **options):
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(CACHE / f"{install.__name__}.lock"):
            return install(*arguments, **options)

    return locked


def run(what, *command, env=None):
    print(f"Installing {what} in {CACHE} ...", file=sys.stderr)
    parts = [str(part) for part in command]
    done = subprocess.run(parts, input="", capture_output=True, encoding="utf-8", errors="replace", env=env)
    if done.returncode:
        raise Missing(f"{what} could not be installed: {done.stderr[-500:]}")


def create_conda_environment(what, folder, *arguments, advice="conda"):
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not conda:
        raise Missing(f"{what} was not found. Install micromamba, or {advice}.")
    run(what, conda, "create", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", *arguments)


def _from_conda(folder, program, package, advice):
    # On Windows, a package has its programs in one of the last two.
    places = os.pathsep.join(str(CACHE / folder / place) for place in ("bin", "Library/bin", "."))
    if not shutil.which(program, path=places):
        create_conda_environment(program, CACHE / folder, package, advice=advice)
    return Path(shutil.which(program, path=places))


@one_at_a_time
def uv():
    return shutil.which("uv") or _from_conda("uv", "uv", "uv", "uv")


@one_at_a_time
def llama_server():
    advice = "put a build from https://github.com/ggml-org/llama.cpp on PATH"
    package = "llama.cpp=9222=cpu*" if sys.platform == "linux" else "llama.cpp=9222"
    return shutil.which("llama-server") or _from_conda("llama", "llama-server", package, advice)


def _converted(path, *, capable=False, cut=False):
    if not path.exists():
        from .models import CAPABLE, TINY, write_gguf

        print(f"Building the test model in {CACHE} ...", file=sys.stderr)
        try:
            write_gguf(path.with_suffix(".part"), CAPABLE if capable else TINY, cut=cut)
        except Exception as error:
            raise Missing(f"The test model could not be built from huggingface.co: {error}") from error
        path.with_suffix(".part").replace(path)
    return path


@one_at_a_time
def model(*, capable=False):
    """The tiny one, or one that really summarises, which is a download of 6 GB."""
    return _converted(CACHE / "capable.gguf", capable=True) if capable else _converted(CACHE / "tiny.gguf", cut=True)


@one_at_a_time
def small_model():
    """Return the whole SmolLM2-135M at 8 bits, which writes real sentences and often loops."""
    return _converted(CACHE / "small.gguf")


@one_at_a_time
def hybrid_model():
    """A tiny one that resumes only at a checkpoint."""
    path = CACHE / "hybrid.gguf"
    if not path.exists():
        from .models import write_hybrid_gguf

        write_hybrid_gguf(path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    return path


@one_at_a_time
def node():
    if named := os.environ.get("LAB_NODE"):
        return Path(named)
    return _from_conda("node", "node", "nodejs>=22.19,<23", "conda")


def _from_npm(folder, package):
    programs = node().parent
    path = os.pathsep.join([str(programs), os.environ["PATH"]])
    install = [
        shutil.which("npm", path=path),
        "install",
        "--no-audit",
        "--no-fund",
        "--prefix",
        CACHE / folder,
        package,
    ]
    run(folder, *install, env=os.environ | {"PATH": path})


def _from_pypi(program):
    folder = CACHE / program / VENV_PROGRAMS
    if not shutil.which(program, path=folder):
        run("a virtual environment", sys.executable, "-m", "venv", folder.parent)
        run(program, folder / "pip", "install", "--no-compile", PYPI_PACKAGES[program])
    return folder


@one_at_a_time
def search_path(program):
    """A PATH on which the program, and the Node that it needs, come first."""
    if program in PYPI_PACKAGES:
        return os.pathsep.join([str(_from_pypi(program)), os.environ["PATH"]])
    folder = CACHE / program / "node_modules" / ("cline/bin" if program == "cline" else ".bin")  # npm links no cline
    if not (folder / program.split("-")[-1]).exists():
        _from_npm(program, NPM_PACKAGES[program])
    return os.pathsep.join([str(folder), str(node().parent), os.environ["PATH"]])


@one_at_a_time
def mcp_server(name):
    """Give the command that starts the MCP server."""
    package, program = MCP_SERVERS[name]
    path = CACHE / f"mcp-{name}" / "node_modules/.bin" / program
    if not path.exists():
        _from_npm(f"mcp-{name}", package)
    return [str(node()), str(path)]
