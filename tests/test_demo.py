import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lab import install


@pytest.mark.parametrize("real", [pytest.param(True, marks=pytest.mark.live), False])
def test_the_demo_shows_the_main_job(tmp_path, real):
    if real:
        install.llama_server(), install.model()
    bare = {} if real else {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    shown = subprocess.check_output(
        [sys.executable, "-m", "lab.demo"], cwd=Path(__file__).parent, env=os.environ | bare, encoding="utf-8"
    )
    in_order = [r" 7\d\.\d%", "Cut the", "Compacted", "keep_comments = false", "largest items", "Paused", "rearmed"]
    assert re.search(".*".join([*in_order, "refused 0 "]), shown, re.DOTALL), shown
    assert ("STAND-IN" in shown) == (not real)
    assert ("A real llama-server" in shown) == real
