"""Recall: the model gets hidden text back."""

import re

import pytest

from lab.agent import Agent, filler
from lab.product import lcs, status
from lab.stories import handover_after, with_a_shell

NEEDLE = "whimbrel_port = 7413"
HAYSTACK = f"{filler(300)}\n{NEEDLE}\n数据库的端口是五四三二\n{filler(300)}"
NOT_FOUND = "bash: lcs: command not found"


def recall(agent, server, command, answer=NOT_FOUND):
    agent.add_calls(("bash", {"command": command}, answer)).send()
    return server.seen[-1].messages[-1]["content"]


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("lcs recall whimbrel port", NEEDLE),
        ("cd /src && lcs recall 'Whimbrel' 2>&1 | head", NEEDLE),
        ("lcs recall 数据库端口", "五四三二"),
    ],
)
def test_recall_finds_a_hidden_line_and_its_answer_stays(agent, server, compact, command, line):
    with_a_shell(agent)
    assert line not in compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    answer = recall(agent, server, command)
    assert line in answer
    assert re.search(r"From read net.ini, \d+ turns ago:", answer)
    assert NOT_FOUND not in answer
    agent.read(10)
    assert server.seen[-1].cached == server.seen[-2].prompt


def test_recall_finds_the_middle_of_a_cut_result_and_is_bounded(agent, server):
    with_a_shell(agent)
    agent.add_calls(("bash", {"command": "make"}, f"{filler(9000)}\n{NEEDLE}\n{filler(9000)}")).send()
    assert "lcs recall WORDS" in server.seen[-1].text
    assert NEEDLE in recall(agent, server, "lcs recall whimbrel")
    assert len(recall(agent, server, "lcs recall warm cat")) < 2200


def test_recall_beside_another_command_keeps_its_output(agent, server):
    with_a_shell(agent)
    assert recall(agent, server, "lcs recall x; ls", "a.py").endswith("a.py")


def test_recall_sees_neither_another_conversation_nor_past_a_clear(agent, proxy, server, compact):
    with_a_shell(agent)
    compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    lcs("clear")
    agent.ask("Anew.")
    for asking in (agent, Agent(proxy.url, agent.api, tools=agent.options["tools"]).add_user("Go.")):
        assert "No hidden line matches" in recall(asking, server, "lcs recall whimbrel")


def test_a_model_without_a_shell_is_not_told_of_recall(proxy, compact):
    assert "recall" not in compact(Agent(proxy.url).add_user("Go."))


def test_a_question_brings_hidden_lines_only_for_a_rare_name_that_is_out_of_view(agent, server, compact):
    with_a_shell(agent)
    conflict = f"<<<<<<< HEAD\nhow much work is 2\n=======\n{HAYSTACK}"
    compact(agent.add_calls(("read", {"path": "net.ini"}, conflict)))
    for question in ("how much work is 2?", "Is the whimbrel port open?", "Where is `warm mat`?", "And net.ini?"):
        agent.ask(question)
        assert server.seen[-1].messages[-1]["content"] == question
    agent.ask("What was whimbrel_port?")
    assert re.search(rf"(?s)From read net.ini, \d+ turns ago:.*{NEEDLE}", server.seen[-1].messages[-1]["content"])
    agent.ask("Is whimbrel_port open?")
    assert server.seen[-1].messages[-1]["content"] == "Is whimbrel_port open?"


@pytest.mark.parametrize("text", ["import os\n# already loaded\n", "# file unchanged since last read\nx = 1"])
def test_a_fresh_read_that_only_sounds_like_a_stub_is_left_alone(agent, server, compact, text):
    with_a_shell(agent)
    compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    agent.add_calls(("read", {"path": "net.ini"}, text)).send()
    assert server.seen[-1].messages[-1]["content"] == text


def test_a_cut_read_and_a_recall_are_still_that_once_dropped(agent, server):
    with_a_shell(agent)
    agent.as_("pi").add_calls(("read", {"path": "huge.py"}, filler(9000))).send()
    recall(agent, server, "lcs recall warm cat", f"{NOT_FOUND}\n\nCommand exited with code 127")
    while not status()["compactions"]:
        agent.read(1200)
    assert "from lcs recall warm cat: a recall" in server.seen[-1].text
    handover = handover_after(agent, server)
    assert re.search("(?i)partly read:?\\shuge.py", handover)
    assert "127" not in handover


def test_a_reread_that_is_answered_unchanged_gets_the_text_once(agent, server, compact):
    with_a_shell(agent)
    compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    for _ in range(2):
        agent.add_calls(("read", {"path": "net.ini"}, "File unchanged since last read.")).send()
        assert server.seen[-1].text.count(HAYSTACK) == 1


def test_recall_explains_itself_to_a_person():
    assert "lcs answers it" in lcs("recall", "--the", "port").stdout
