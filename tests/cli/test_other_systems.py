"""Folders whose letter case does not count, and output in a legacy code page."""

import os
import subprocess
import sys

import pytest

from lab.agent import Agent
from lab.product import Proxy, lcs


def test_a_folder_in_other_letters_is_the_same_one_only_if_the_disk_says_so(keep, server, tmp_path, monkeypatch):
    (tmp_path / "Work").mkdir()
    ignores_case = (tmp_path / "work").exists()
    (tmp_path / "work/src").mkdir(parents=True)
    Agent(keep(Proxy(server.url, {"folder": str(tmp_path / "WORK")})).url).ask("The task.")
    monkeypatch.chdir(tmp_path / "work/src")
    if not ignores_case:
        assert "Nothing has run in this folder" in lcs("pin", "x", expect=1).stderr
        (tmp_path / "WORK").symlink_to("work")
    assert 'Pinned in "The task."' in lcs("pin", "x").stdout


@pytest.mark.parametrize("code_page", ["cp1252", "cp437"])
def test_a_pipe_gets_utf_8(agent, proxy, code_page):
    agent.ask("메모 ↑")
    proxy.settle()
    command = [sys.executable, "-m", "littlecoder_status", "status"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": code_page}, capture_output=True, check=True)
    assert done.stdout.decode().startswith("↑")
    assert "메모 ↑" in done.stderr.decode()
