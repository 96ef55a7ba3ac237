"""A conversation that an earlier release stored goes on as it would have there. See the record_format scripts."""

import hashlib
import json
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from lab.agent import Agent, client
from lab.apis import APIS
from lab.product import Proxy, lcs, status, totals
from lab.scripted import Seen
from lab.steering import edit_summary
from littlecoder_status.watchdog import prompts

HERE = Path(__file__).parent
DAY_SECONDS = 86400
SAVED = [f"{path.parent.name}/{path.stem}" for path in sorted(HERE.glob("format-*/*.json"))]


@pytest.fixture(params=SAVED)
def saved(request, state, server):
    """Put a saved store into the state folder, and return all that was recorded with it."""
    path = HERE / f"{request.param}.json"
    saved = json.loads(path.read_bytes())
    saved["story"] = Path(request.param).stem.partition("-")[0]
    saved["path"] = next(api.path for api in APIS if path.stem.endswith(api.name))
    version = path.parent.name.removeprefix("format-")
    state.mkdir()
    with closing(sqlite3.connect(state / "lcs.sqlite3")) as store:
        store.executescript("\n".join([*saved["store"], f"PRAGMA user_version = {version};"]))
        if version == "4":  # the proxies that ran when it was saved count as running still
            store.executescript("UPDATE proxies SET until = 1e12")
        if "server" in saved:
            server.engine.routes = set(saved["server"]["routes"])
            names = [name_of_a_window(url) for url in (server.url, saved["server"]["url"])]
            with store:
                [(latest,)] = store.execute("SELECT max(active) FROM conversations")
                store.execute("UPDATE conversations SET active = active + ?", [time.time() - DAY_SECONDS - latest])
                # A proved window is for one address, and lasts a week.
                store.execute("UPDATE windows SET at = ?, name = ? WHERE name = ?", [time.time(), *names])
    server.engine.window = 4096
    server.engine.allows_late_system = True
    return saved


def name_of_a_window(url):
    return hashlib.blake2b(f"{url}\0tiny".encode(), digest_size=12).hexdigest()


def stories(*names, formats=(3, 4)):
    """Run a test on these stories alone."""
    chosen = [f"format-{number}/{name}-chat" for number in formats for name in names]
    return pytest.mark.parametrize("saved", chosen, indirect=True)


def send_next(saved, proxy):
    response = client().post(proxy.url + saved["path"], json=saved["next"][0]["sent"], headers=saved["headers"])
    assert response.status_code == 200, response.text


def what_was_compacted(printed):
    """Return the lines of the handover and of the dropped outputs in what an earlier `lcs context` printed."""
    sections = re.split(r"^.*In the place of .*, the model got.*:$", printed, flags=re.MULTILINE)[1:]
    return [line for section in sections for line in section.splitlines() if line]


def without_the_note_on_pins(asked, forwarded):
    """Return a request's JSON without its note on the pins. It has one just if the earlier release left a pin out."""
    pins = re.findall(r"^\d+\. (.*)", lcs("pin").stdout, re.MULTILINE)
    note = json.dumps("\n".join([prompts.PINS_CHANGED, *(f"- {pin}" for pin in pins), prompts.END_OF_THE_PINS]))[1:-1]
    assert asked.count(note) == any(pin not in forwarded for pin in pins)
    return asked.replace(rf'"{note}\n\n', '"').replace(rf'\n\n{note}"', '"')


def test_the_commands_show_the_same(keep, saved, server):
    keep(Proxy(server.url))
    assert status().items() >= saved["status"].items()
    if "commands" in saved:
        for pin in re.findall(r"^\d+\. (.*)", saved["commands"]["pin"], re.MULTILINE):
            assert pin in lcs("pin").stdout
        context, log = lcs("context").stdout, lcs("log").stdout
        for line in what_was_compacted(saved["commands"]["context"]):
            assert line in context
        for line in saved["commands"].get("log", "").splitlines():
            assert line.partition(" turn ")[2] in log  # the time before it is local
    if "context" in saved:
        context = json.loads(lcs("context", "--json").stdout)
        for key in ("context_tokens", "n_ctx", "handover", "profile"):
            assert context[key] == saved["context"][key]


def test_it_goes_on_with_the_same_prompt_and_totals(keep, saved, server):
    for request in saved["next"]:
        url = keep(Proxy(server.url)).url
        client().post(url + saved["path"], json=request["sent"], headers=saved["headers"])
    forwarded = [Seen(server.seen[0].api, json.loads(request["forwarded"]), b"", {}) for request in saved["next"]]
    if saved["story"] == "untidy":  # the first release did not mend, so only the texts are the same
        assert [seen.text.split() for seen in server.seen] == [seen.text.split() for seen in forwarded]
    else:
        asked = [json.dumps(seen.asked) for seen in server.seen]
        expected = [json.dumps(seen.asked) for seen in forwarded]
        assert len(asked) == len(expected)
        assert list(map(without_the_note_on_pins, asked, expected)) == expected
    assert totals() == {key: saved["status"][key] + added for key, added in server.totals().items()}
    for key in ("watchdog", "compactions", "trims"):
        assert status()[key] == saved["status"][key]


@stories("summarised", "summarised_and_folded", "forked", "undone")
def test_a_stored_summary_can_be_read_and_corrected(saved, proxy, server, tmp_path):
    assert lcs("summary").stdout == "The port is 80.\n"
    edit_summary(tmp_path, "The port is 22.")
    assert lcs("summary").stdout == "The port is 22.\n"
    send_next(saved, proxy)
    assert "The port is 22." in server.seen[-1].text
    assert "The port is 80." not in server.seen[-1].text


@pytest.mark.parametrize(
    "saved", ["format-3/corrected-chat", "format-3/everything-chat", "format-4/corrected-chat"], indirect=True
)
def test_a_stored_correction_is_the_summary(saved):
    assert lcs("summary").stdout == "The port is 8443.\n"


@stories("summarised", "summarised_just_now", "folded", "dropped", "idle_work")
def test_the_only_stored_compaction_can_be_taken_back(saved, proxy, server):
    assert "Took back" in lcs("compact", "--undo").stdout
    lcs("compact", "--undo", expect=1)
    server.engine.window *= 2  # so that the next request does not compact it anew
    send_next(saved, proxy)
    assert server.seen[-1].messages == saved["next"][0]["sent"]["messages"]


@stories("summarised_twice", "summarised_and_folded")
def test_taking_back_the_last_stored_compaction_leaves_the_one_before(saved, proxy, server):
    lcs("compact", "--undo")
    server.engine.window *= 2
    send_next(saved, proxy)
    assert "The port is 80." in server.seen[-1].text
    assert "f1 1 " not in server.seen[-1].text
    assert "f2 1 " in server.seen[-1].text


@stories("cleared", "compacted_by_the_agent", formats=[4])
def test_an_undo_stops_at_a_stored_clear_and_at_the_agents_own_compaction(saved, proxy):
    lcs("compact", "--undo", expect=1)


@stories("window_proved", formats=[4])
def test_a_proved_window_holds_for_a_new_conversation(saved, proxy):
    Agent(proxy.url).ask("Another day.")
    assert (status()["n_ctx"], status()["n_ctx_source"]) == (4096, "the server's overflow error")


@stories("dropped_with_a_pin", formats=[2])
def test_a_pin_that_stands_under_a_dropped_output_can_be_taken_off(saved, proxy, server):
    lcs("unpin", "1")
    send_next(saved, proxy)
    assert prompts.NO_PINS in server.seen[-1].messages[-1]["content"]
