"""The prompts in docs/example.md are what the real code forwards. With REWRITE_DOCS=1, this writes them there."""

import os
import re
from pathlib import Path

import pytest

from lab.agent import Agent, tool
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, lcs, status

PAGE = Path(__file__).parent.parent / "docs/example.md"
SETTINGS = "\n".join(
    [
        "[server]",
        *(f"mirror_{n} = https://mirror-{n}.example.com/packages/stable" for n in range(1, 9)),
        "whimbrel_port = 7413",
        "read_timeout = 5",
    ]
)
TESTS = "\n".join(
    [
        *(f"tests/test_client.py::test_mirror_{n}_is_reachable PASSED" for n in range(1, 9)),
        "tests/test_client.py::test_slow_download FAILED",
        "1 failed, 8 passed",
        "Exit code: 1",
    ]
)


def written(messages):
    lines = []
    for message in messages:
        calls = [" ".join(call["function"].values()) for call in message.get("tool_calls", [])]
        lines += [f"--- {message['role']}", *filter(None, [message["content"]]), *calls]
    return "\n".join(lines)


def check(name, text):
    block = re.compile(rf"(?s)(?<=<!-- {name} -->\n```text\n).*?(?=\n```)")
    if os.environ.get("REWRITE_DOCS"):
        PAGE.write_text(block.sub(lambda _: text, PAGE.read_text("utf-8")), "utf-8")
    assert block.search(PAGE.read_text("utf-8"))[0] == text


@pytest.mark.parametrize("way", ["drop", "summary"])
def test_the_example_is_what_the_model_gets(keep, server, way):
    server.engine.window = 1200
    server.summary = Say("test_slow_download fails because read_timeout in client.ini is only 5 seconds.")
    proxy = keep(Proxy(server.url, LITTLE_CODER_COMPACT_AT_PERCENT="52"))
    agent = Agent(proxy.url, tools=[tool("bash", "command")]).add_user("Make the tests pass. Do not touch vendor/.")
    agent.add_calls(("bash", {"command": "pytest -v"}, TESTS)).send()
    if way == "summary":
        ask_to_compact()
    agent.add_calls(("bash", {"command": "cat client.ini"}, SETTINGS))
    agent.add_calls(("bash", {"command": "sed -i s/=.5$/=60/ client.ini"}, "(no output)")).send()
    assert status()["compactions"] == 1
    check("before", written(agent.body["messages"]))
    check(way, written(server.seen[-1].messages))
    agent.add_calls(("bash", {"command": "lcs recall whimbrel port"}, "lcs: command not found")).send()
    check("recall", written(server.seen[-1].messages[-2:]))


def test_the_example_of_a_fold_is_what_the_model_gets(keep, server):
    server.engine.window = 1200
    proxy = keep(Proxy(server.url, LITTLE_CODER_COMPACT_AT_PERCENT="65"))
    agent = Agent(proxy.url, tools=[tool("bash", "command")]).add_user("Why do the tests fail?")
    agent.add_calls(("bash", {"command": "pytest -v"}, TESTS), ("bash", {"command": "cat client.ini"}, SETTINGS))
    agent.add_calls(("bash", {"command": "pytest -v --last-failed"}, TESTS))
    answer = "A download takes longer than read_timeout. I can:\n1. raise the timeout\n2. use a nearer mirror"
    agent.add_user("do 1", after=answer).send()
    check("fold", written(server.seen[-1].messages))
    assert "Finished tasks were folded" in lcs("context").stdout
    assert "by folding finished tasks" in lcs("log").stdout
