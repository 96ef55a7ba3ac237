"""`lcs log`."""

import subprocess

from lab.agent import Agent, tool
from lab.product import LCS, lcs


def test_the_log_has_a_line_for_each_action_with_its_reason(proxy, server):
    agent = Agent(proxy.url, tools=[tool("bash", "command")]).add_user("Go.")
    agent.messages.append({"role": "user", "content": "Now."})
    agent.read(9000)
    agent.read(5500)
    agent.read(700)
    agent.add_calls(("bash", {"command": "lcs recall f1 500"}, "")).send()
    lines = lcs("log").stdout.splitlines()
    assert [line.split()[3] for line in lines] == ["identity", "cut", "mend", "identity", "compaction", "recall"]
    assert lines[4].endswith("by dropping old outputs: it had reached the threshold.")


def test_the_log_can_be_followed(agent):
    agent.ask("Go.")
    with subprocess.Popen([LCS, "log", "--follow"], stdout=subprocess.PIPE, encoding="utf-8") as following:
        try:
            assert "new conversation" in following.stdout.readline()
            agent.read(9000)
            assert "Cut the result" in following.stdout.readline() + following.stdout.readline()
        finally:
            following.terminate()
