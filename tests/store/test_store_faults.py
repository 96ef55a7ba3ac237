"""Whatever befalls the store, the agent goes on, compactions hold, and nothing is lost."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from lab.agent import Agent
from lab.product import Proxy, Served, eventually, lcs, status, totals
from lab.stories import stay_at_work
from littlecoder_status.store import Store
from littlecoder_status.store.database import Database
from littlecoder_status.store.events import Event, EventKind
from littlecoder_status.store.records import Conversation, Visit
from littlecoder_status.store.resilient import ResilientDatabase
from littlecoder_status.store.revisions import Revision, RevisionKind


@pytest.fixture
def path(state):
    return state / "lcs.sqlite3"


def past_a_compaction(agent, server):
    """Also checks that the compaction is replayed."""
    before = len(server.of_kind("summary"))
    while len(server.of_kind("summary")) == before:
        agent.explain(1500)
    agent.read(10)
    assert server.seen[-1].cached == server.seen[-2].prompt
    assert server.refused == []


def test_locked(proxy, server, path):
    agent = Agent(proxy.url).add_user("Go.")
    past_a_compaction(agent, server)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        agent.read(10)
        assert server.seen[-1].cached == server.seen[-2].prompt
        past_a_compaction(agent, server)
    agent.read(10)
    assert totals() == server.totals()
    assert status()["compactions"] == 2
    assert [len(proxy.saying(words)) for words in ("database is locked", "works again")] == [1, 1]


def test_after_a_lock_the_proxy_recovers_without_a_request(proxy, server, path):
    agent = Agent(proxy.url).add_user("Go.")
    agent.read(10)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        agent.read(10)
        assert proxy.saying("database is locked")
    eventually(lambda: proxy.saying("works again"))
    assert totals() == server.totals()
    assert "SCRIPTED SUMMARY" in lcs("handover").stdout


def test_a_postponed_revision_gives_way_to_one_that_reached_the_file_first(keep, path):
    def commit(store, parent=None):
        revision = Revision(RevisionKind.COMPACTION, parent, "", turn=1)
        store.revisions.commit("a", revision, Event(1, EventKind.COMPACTION, revision.id))
        return revision.id

    resilient, file = keep(ResilientDatabase(path, lambda _: None)), keep(Database(path))
    proxys, commands = Store(resilient), Store(file)
    proxys.add(Conversation("a", "A title", 0, Visit()), "")
    file.connection.execute("BEGIN EXCLUSIVE")
    commit(proxys, parent=commit(proxys))
    proxys.pins.add("a", "a pin")
    file.connection.execute("ROLLBACK")
    first = commit(commands)
    resilient.catch_up()
    assert [revision.id for revision in commands.revisions.of("a")] == [first] == [commands.get("a").revision]
    assert commands.pins.of("a") == ("a pin",)


def test_read_only(keep, proxy, server, path):
    def set_writable(writable):  # by the file's header, as root ignores its mode
        with path.open("r+b") as file:
            file.seek(18)
            file.write(b"\x02" if writable else b"\x03")

    agent = Agent(proxy.url).add_user("Go.")
    past_a_compaction(agent, server)
    proxy.close()
    set_writable(False)
    second = keep(Proxy(server.url))
    agent.url = second.url
    past_a_compaction(agent, server)
    assert second.saying("readonly")
    assert "FAIL store" in lcs("doctor", "--upstream", "127.0.0.1:1", expect=1).stdout
    set_writable(True)
    agent.read(10)
    assert totals() == server.totals()
    assert status()["compactions"] == 2


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can limit the size of another process's files.")
def test_on_a_full_disk(keep, server):
    import resource

    stay_at_work(server)
    served = keep(Served(server.url))
    agent = Agent(served.url)
    agent.ask("Go.")
    limits = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    past_a_compaction(agent, server)
    eventually(lambda: any("works from memory" in line for line in served.said))
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, limits)
    agent.read(10)
    assert totals() == server.totals()
    assert status()["compactions"] == 1


def test_a_folder_that_cannot_be_made(keep, server, state):
    state.write_text("a file is in the way")
    proxy = keep(Proxy(server.url))
    past_a_compaction(Agent(proxy.url).add_user("Go."), server)
    assert proxy.saying("LITTLE_CODER_STATE_DIR")
    assert "cannot be used" in lcs("status", expect=1).stderr


@pytest.mark.parametrize("intact", [0, 4096], ids=["header", "tables"])
def test_corrupt_it_is_set_aside_and_never_deleted(keep, proxy, server, path, intact):
    Agent(proxy.url).ask("Earlier.")
    proxy.close()
    server.seen.clear()
    saved = path.read_bytes()
    path.write_bytes(damaged := saved[:intact] + b"\xa5" * (len(saved) - intact))
    assert "damaged" in lcs("status", expect=1).stderr
    second = keep(Proxy(server.url))
    past_a_compaction(Agent(second.url).add_user("Go."), server)
    [aside] = [file for file in path.parent.glob("*.damaged-*") if file.name[-1].isdigit()]
    assert aside.read_bytes() == damaged
    assert totals() == server.totals()
    assert second.saying(str(aside))


def test_corrupted_in_mid_run_what_can_be_read_is_carried_over(keep, server, path):
    stay_at_work(server)
    served = keep(Served(server.url))
    agent = Agent(served.url).add_user("Go.")
    past_a_compaction(agent, server)

    def damage_is_noticed():
        with closing(sqlite3.connect(path)) as other:
            [[page]] = other.execute("SELECT rootpage FROM sqlite_master WHERE name = 'responses'")
            other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with path.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"\xa5" * 4096)
        agent.read(10)
        agent.read(10)
        return list(path.parent.glob("*.damaged-*"))

    # A late write of the proxy's can put a sound copy of the page in the write-ahead log, which heals the damage.
    assert any(damage_is_noticed() for _ in range(3))
    assert totals() == server.totals()
    assert len(server.of_kind("summary")) == 1


def test_from_a_newer_version_it_is_left_alone(keep, server, state, path):
    state.mkdir()
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 999")
    saved = path.read_bytes()
    stay_at_work(server)
    served = keep(Served(server.url))
    past_a_compaction(Agent(served.url).add_user("Go."), server)
    assert "Upgrade lcs" in served.said[0]
    assert "newer lcs" in lcs("status", expect=1).stderr
    assert f"↓{server.totals()['output']} " in eventually(
        lambda: served.said[-1].split("CH")[-1].startswith("9") and served.said[-1]
    )
    served.close()
    assert path.read_bytes() == saved


def test_a_store_of_format_1_opens_whole(keep, server, state, path):
    """The saved store must never be regenerated: it stands for what users have."""
    state.mkdir()
    with closing(sqlite3.connect(path)) as saved:
        saved.executescript((Path(__file__).parent / "format-1.sql").read_text("utf-8"))
    assert status()["compactions"] == 1
    assert status()["trims"] == 1
    assert "lcs's own compaction" in lcs("why").stdout
    before = status()["input"]
    agent = Agent(keep(Proxy(server.url)).url)
    agent.messages = saved_history()
    agent.read(10)
    assert [seen.kind for seen in server.seen] == ["turn"]
    assert "SCRIPTED SUMMARY" in server.seen[0].text
    assert "[Only the first" in server.seen[0].text
    assert status()["input"] == before + server.seen[0].fresh


def saved_history():
    messages = [{"role": "user", "content": "Go."}]
    for name, lines in [("a", 3150), ("b", 9000)]:
        call = {"id": name, "type": "function", "function": {"name": "read", "arguments": f'{{"path": "{name}.py"}}'}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": name, "content": "x\n" * lines},
        ]
    return messages
