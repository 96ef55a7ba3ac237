import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lab import install


@pytest.mark.parametrize("real", [pytest.param(True, marks=pytest.mark.live), False])
def test_the_demo_shows_a_trim_a_compaction_a_pause_and_a_rearm(tmp_path, real):
    if real:
        install.llama_server(), install.model()
    bare = {} if real else {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    shown = subprocess.check_output(
        [sys.executable, "-m", "lab.demo"], cwd=Path(__file__).parent.parent, env=os.environ | bare, encoding="utf-8"
    )
    assert re.search(r"(?s) 7\d\.\d%.*Trimmed.*Compacted.*Paused.*\(paused\).*rearmed.*refused 0 ", shown), shown
    assert ("STAND-IN" in shown) == (not real)
    assert ("A real llama-server" in shown) == real
