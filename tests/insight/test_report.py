"""`lcs report`."""

from html.parser import HTMLParser

from lab.agent import Agent
from lab.product import lcs


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_the_report_is_self_contained_and_keeps_text_as_text(two_conversations, server, tmp_path):
    lcs("report", two_conversations[1], "--with-text", "--output", tmp_path / "page.html")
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
