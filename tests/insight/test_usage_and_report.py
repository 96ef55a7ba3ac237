import json
import time
from datetime import date, timedelta
from html.parser import HTMLParser
from unittest.mock import patch

import pytest

from lab.agent import Agent
from lab.apis import Say
from lab.product import lcs, status, totals

HOSTILE = '<script>alert("$line")</script>'


@pytest.fixture
def two(proxy, server):
    """The ids of a new, small conversation, and of one from ten days ago that had a trim and a compaction."""
    server.summary = Say(f"Summary {HOSTILE}")
    with patch("time.time", return_value=time.time() - 10 * 86400):
        old = Agent(proxy.url, model=HOSTILE)
        old.add_user(HOSTILE).explain(6000)
        old.read(9000)
    Agent(proxy.url).ask("The new one.")
    return [row["id"] for row in json.loads(lcs("usage", "--json").stdout)]


def test_usage_lists_totals_and_an_estimate_of_the_time_saved(two, server):
    _, old = json.loads(lcs("usage", "--json").stdout)
    true = server.totals(server.seen[:-1])
    assert {key: old[key] for key in true} == true == totals(two[1].upper())
    assert old["cache_share"] == true["cache_read"] / (true["input"] + true["cache_read"]) * 100
    assert old["estimated_seconds_saved"] == pytest.approx(true["cache_read"] * 0.002)
    assert old["compactions"] == 1
    assert old["trims"] == 1
    heading, new_row, _ = lcs("usage").stdout.splitlines()
    assert "compactions" in heading
    assert new_row.split()[0] == two[0]
    assert new_row.endswith("The new one.") is True


@pytest.mark.parametrize(
    ("since", "count"),
    [("1hr", 1), ("5mins", 1), ("9D", 1), (" 2 weeks ", 2), ("0s", 0), (str(date.today() - timedelta(3)), 1)],
)
def test_since_takes_an_age_or_a_date(two, since, count):
    assert len(json.loads(lcs("usage", "--json", "--since", since).stdout)) == count


@pytest.mark.parametrize("since", ["7", "01/02/2026", "3 months", "6M", ""])
def test_an_unclear_age_is_refused(since):
    assert "such as 90m" in lcs("forget", "--older-than", since, expect=2).stderr


def test_commands_act_on_the_conversation_given(two):
    assert HOSTILE in lcs("why", two[1]).stdout
    assert HOSTILE in lcs("compact", two[1]).stdout
    lcs("clear", two[1])
    assert status(two[1])["input"] == 0
    assert status()["input"] > 0
    assert "`lcs usage` lists them" in lcs("status", "nope", expect=1).stderr


@pytest.mark.parametrize("by_age", [False, True])
def test_forget_leaves_no_trace_and_spares_the_rest(two, state, by_age):
    lcs("forget", expect=2)
    assert lcs("forget", *(["--older-than", "7d"] if by_age else [two[1]])).stdout == "Forgot 1 conversation.\n"
    assert [row["id"] for row in json.loads(lcs("usage", "--json").stdout)] == two[:1]
    assert not any(b"script" in path.read_bytes() for path in state.iterdir())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_the_report_is_self_contained_and_keeps_text_as_text(two, server, tmp_path):
    lcs("report", two[1], "--with-text", "--output", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert [tag for tag, given in page.tags if tag in ("script", "link") or {"src", "href"} & set(given)] == []
    assert [given["class"] for tag, given in page.tags if tag == "rect"] == ["cut", "compaction"] * 2
    drawn = {given["class"]: given["d"].count("M") for tag, given in page.tags if tag == "path"}
    assert drawn == {"handover": 1, "words": 1} | dict.fromkeys(["system", "tools", "reply", "output"], 2) | {
        "grid": 1,
        "window": 1,
        "threshold": 1,
        "cached": 2,
        "fresh": 2,
    }
    assert server.seen[-2].messages[1]["content"] in page.text
    assert "Choose another --output" in lcs("report", "--output", tmp_path / "no/such", expect=1).stderr


def test_the_report_marks_a_miss(agent, server, tmp_path):
    agent.ask("Go.")
    server.engine.forget()
    agent.read(10)
    lcs("report", "--output", tmp_path / "page.html")
    assert [given["class"] for tag, given in Page(tmp_path / "page.html").tags if tag == "rect"] == ["miss"] * 2


def test_a_conversation_without_a_response_has_a_report(proxy, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.close()
    Agent(proxy.url).ask("Go.", expect=502)
    lcs("report", "--with-text")
    assert "Nothing has been folded or summarised." in Page(next(tmp_path.glob("lcs-report-*.html"))).text
