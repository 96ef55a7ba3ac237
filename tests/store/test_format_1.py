"""A conversation that the first release stored goes on as it would have there. See record_format_1.py."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lab.agent import client
from lab.product import Proxy, status, totals

SAVED = sorted((Path(__file__).parent / "format-1").glob("*.json"))


@pytest.fixture(params=SAVED, ids=lambda path: path.stem)
def saved(request, state, server):
    saved = json.loads(request.param.read_bytes())
    saved["path"] = "/v1/messages" if request.param.stem.endswith("messages") else "/v1/chat/completions"
    state.mkdir()
    with closing(sqlite3.connect(state / "lcs.sqlite3")) as store:
        store.executescript("\n".join([*saved["store"], "PRAGMA user_version = 1;"]))
    server.engine.window = 4096
    server.engine.allows_late_system = True
    return saved


def test_its_status_is_the_same(saved):
    assert status() == saved["status"]


def test_it_goes_on_with_the_same_prompt_and_totals(keep, saved, server):
    for request in saved["next"]:
        url = keep(Proxy(server.url)).url
        client().post(url + saved["path"], json=request["sent"], headers=saved["headers"])
    assert [seen.raw.decode() for seen in server.seen] == [request["forwarded"] for request in saved["next"]]
    assert totals() == {key: saved["status"][key] + added for key, added in server.totals().items()}
    for key in ("watchdog", "compactions", "trims"):
        assert status()[key] == saved["status"][key]
