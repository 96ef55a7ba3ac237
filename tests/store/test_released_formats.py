"""A conversation that an earlier release stored goes on as it would have there. See the record_format scripts."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lab.agent import client
from lab.apis import APIS
from lab.product import Proxy, lcs, status, totals

SAVED = sorted(Path(__file__).parent.glob("format-*/*.json"))


@pytest.fixture(params=SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def saved(request, state, server):
    saved = json.loads(request.param.read_bytes())
    saved["path"] = next(api.path for api in APIS if request.param.stem.endswith(api.name))
    version = request.param.parent.name.removeprefix("format-")
    state.mkdir()
    with closing(sqlite3.connect(state / "lcs.sqlite3")) as store:
        store.executescript("\n".join([*saved["store"], f"PRAGMA user_version = {version};"]))
    server.engine.window = 4096
    server.engine.allows_late_system = True
    return saved


def test_the_commands_show_the_same(saved):
    assert status() == saved["status"]
    for command, printed in saved.get("commands", {}).items():
        assert lcs(command).stdout == printed


def test_it_goes_on_with_the_same_prompt_and_totals(keep, saved, server):
    for request in saved["next"]:
        url = keep(Proxy(server.url)).url
        client().post(url + saved["path"], json=request["sent"], headers=saved["headers"])
    assert [seen.raw.decode() for seen in server.seen] == [request["forwarded"] for request in saved["next"]]
    assert totals() == {key: saved["status"][key] + added for key, added in server.totals().items()}
    for key in ("watchdog", "compactions", "trims"):
        assert status()[key] == saved["status"][key]
