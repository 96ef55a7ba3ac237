"""The read-guard: a new result that is too large for the window is cut."""

import json

import pytest

from lab.agent import Agent, filler
from lab.product import Proxy, status


def results(seen):
    return [message["content"] for message in seen.messages if message["role"] == "tool"]


def test_a_result_too_large_even_after_a_compaction_is_cut_to_30_lines(agent, server, proxy):
    agent.add_user("Go.").read(5700)
    agent.read(5700)
    whole, cut = agent.messages[-1]["content"], results(server.seen[-1])[-1]
    shown, note = cut.split("\n\n")
    assert shown == "\n".join(whole.split("\n")[:30])
    assert f"{whole.count(chr(10)) + 1} lines" in note
    assert "line range" in note
    assert status()["trims"] == 1
    assert proxy.saying("Cut the result of read src/file2.py")
    agent.read(10)
    assert cut in results(server.seen[-1])
    assert server.refused == []


def test_a_result_stays_whole_if_a_compaction_makes_room(agent, server):
    agent.add_user("Go.").read(6250)
    agent.read(1640)
    assert results(server.seen[-1])[-1] == agent.messages[-1]["content"]
    assert status()["trims"] == 0
    assert status()["compactions"] == 1
    assert server.refused == []


def test_a_result_that_fits_is_never_touched(agent, server):
    agent.add_user("Go.").read(7300)
    assert server.seen[-1].asked == agent.body


def test_parallel_results_share_a_budget_and_the_largest_goes_first(agent, server):
    agent.add_user("Go.").read(2000, 5000, 2500)
    assert ["[Only the first" in result for result in results(server.seen[-1])] == [False, True, False]


def test_one_endless_line_of_any_tool_is_cut(agent, server):
    agent.add_user("Go.").add_calls(("bash", {"command": "cat x"}, "字" * 200_000)).send()
    [cut] = results(server.seen[-1])
    assert "1 line (600000 bytes)" in cut
    assert len(cut) < 2000


def test_many_results_are_cut_deeper_until_they_fit(agent, server):
    agent.add_user("Go.").read(*[600] * 24)
    assert server.refused == []
    assert status()["trims"] == 24


def test_the_guard_can_be_switched_off(keep, server):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_NO_READ_GUARD="1")).url)
    agent.add_user("Go.").read(9000, expect=400)
    assert server.seen[-1].asked == agent.body


@pytest.mark.parametrize(("arguments", "following"), [({}, 31), ({"offset": 100}, 130)])
def test_a_cut_read_tells_of_the_first_hidden_line_and_not_of_the_agents_offset(agent, server, arguments, following):
    result = f"{filler(26000)}\n\n[Showing lines 1-2000 of 3000. Use offset=2001 to continue.]"
    agent.as_("pi").add_user("Go.").add_calls(("read", {"path": "a.py"} | arguments, result)).send()
    assert f"The next is line {following}." in server.seen[-1].text
    assert "2001 to continue" not in server.seen[-1].text


def test_a_commands_output_keeps_its_verdict(agent, server):
    end = "1 failed, 900 passed\nExit code: 1\nFull output: /tmp/log"
    agent.add_user("Go.").add_calls(("bash", {"command": "pytest"}, f"{filler(11700, 'PASSED')}\n{end}")).send()
    assert server.seen[-1].text.endswith(end)


def test_results_that_are_too_many_are_not_called_too_large(agent, server):
    agent.add_user("Go.").read(*[600] * 20)
    assert "did not fit together" in server.seen[-1].text
    assert "too large" not in server.seen[-1].text


def test_a_result_that_is_one_json_string_is_cut_by_its_lines(agent, server):
    agent.add_user("Go.").add_calls(("bash", {"command": "x"}, json.dumps({"output": filler(13000)}))).send()
    assert "has 1000 lines" in server.seen[-1].text
    assert "\nline 1000 " in server.seen[-1].text
