"""Files that another program has open, which Windows neither replaces nor deletes."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import littlecoder_status.agents.pi
from littlecoder_status.run_folder import RunFolder
from littlecoder_status.store.resilient import ResilientDatabase


def test_a_file_of_the_run_is_replaced_and_deleted_while_it_is_read(tmp_path):
    folder = RunFolder(tmp_path)
    folder.set_waiting_pins(["an older and longer pin"])
    with (tmp_path / "pins.json").open("rb"):
        folder.set_waiting_pins(["new"])
        assert folder.take_waiting_pins() == ("new",)
        assert folder.waiting_pins == ()
    assert list(tmp_path.glob("*.part")) == []


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not on PATH.")
def test_pis_extension_replaces_a_file_while_it_is_read(tmp_path):
    module = Path(littlecoder_status.agents.pi.EXTENSION).with_name("run.js").as_uri()
    script = f"import({json.dumps(module)}).then((run) => run.writeRunFile('session', 'new'))"
    (tmp_path / "session").write_text("the older one")
    with (tmp_path / "session").open("rb"):
        environment = os.environ | {"LCS_PI": "{}", "LCS_RUN": str(tmp_path)}
        subprocess.run(["node", "-e", script], env=environment, input=b"", capture_output=True, check=True)
    assert RunFolder(tmp_path).session == "new"
    assert list(tmp_path.glob("*.part")) == []


@pytest.mark.skipif(sys.platform != "win32", reason="Only Windows refuses to rename an open file.")
def test_a_damaged_store_is_set_aside_once_it_is_free_and_nothing_is_lost(tmp_path):
    path, said = tmp_path / "lcs.sqlite3", []
    with closing(ResilientDatabase(path, said.append)) as database:
        database.write(("INSERT INTO conversations (id) VALUES ('before')", ()))
        [[page]] = database.read("SELECT rootpage FROM sqlite_master WHERE name = 'responses'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xa5" * 4096)

    with closing(ResilientDatabase(path, said.append)) as database:
        with path.open("rb"):
            assert database.read("SELECT * FROM responses") == []
            database.write(("INSERT INTO conversations (id) VALUES ('meanwhile')", ()))
            database.catch_up()
            assert len(said) == 1
            assert "Close what else has it open" in said[0]
        database.catch_up()
        assert "works again" in said[-1]

    assert len(list(tmp_path.glob("*.damaged-*"))) == 1
    with closing(sqlite3.connect(path)) as new:
        assert sorted(new.execute("SELECT id FROM conversations")) == [("before",), ("meanwhile",)]
