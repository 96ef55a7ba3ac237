"""`lcs usage`."""

import json
from datetime import date, timedelta

import pytest
from wcwidth import wcswidth

from lab.agent import Agent
from lab.product import Proxy, lcs, totals


def test_usage_lists_totals_and_an_estimate_of_the_time_saved(two_conversations, server):
    _, old = json.loads(lcs("usage", "--json").stdout)
    true = server.totals(server.seen[:-1])
    assert {key: old[key] for key in true} == true == totals(two_conversations[1].upper())
    assert old["cache_share"] == true["cache_read"] / (true["input"] + true["cache_read"]) * 100
    assert old["estimated_seconds_saved"] == pytest.approx(true["cache_read"] * 0.002)
    assert old["compactions"] == 1
    assert old["trims"] == 1
    heading, new_row, _ = lcs("usage").stdout.splitlines()
    assert "compactions" in heading
    assert new_row.split()[0] == two_conversations[0]
    assert new_row.endswith("The new one.") is True


@pytest.mark.parametrize(
    ("since", "count"),
    [("1hr", 1), ("5mins", 1), ("9D", 1), (" 2 weeks ", 2), ("0s", 0), (str(date.today() - timedelta(3)), 1)],
)
def test_since_takes_an_age_or_a_date(two_conversations, since, count):
    assert len(json.loads(lcs("usage", "--json", "--since", since).stdout)) == count


@pytest.mark.parametrize("since", ["7", "01/02/2026", "3 months", "6M", ""])
def test_an_unclear_age_is_refused(since):
    assert "such as 90m" in lcs("forget", "--older-than", since, expect=2).stderr


def test_the_columns_of_usage_are_straight_with_wide_characters(keep, server):
    for folder in ("/项目/前端", "/plain"):
        Agent(keep(Proxy(server.url, {"command": "pi", "folder": folder})).url).ask(
            f"first message {len(folder)}{folder}"
        )
    assert len({wcswidth(row.partition("first message")[0]) for row in lcs("usage").stdout.splitlines()}) == 1
