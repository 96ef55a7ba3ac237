"""What a compaction keeps, and how the rest is got back."""

import json
import re

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, conversations, lcs, status

NEEDLE = "whimbrel_port = 7413"
HAYSTACK = f"{filler(300)}\n{NEEDLE}\n数据库的端口是五四三二\n{filler(300)}"
NOT_FOUND = "bash: lcs: command not found"


@pytest.fixture
def agent(proxy, api):
    return Agent(proxy.url, api, tools=[tool("read", "path"), tool("bash", "command")]).add_user("Go.")


@pytest.fixture(params=["drop", "summary"])
def compact(request, server):
    def compact(agent):
        """Gives all that the model reads afterwards."""
        agent.send()
        before = status()["compactions"]
        if request.param == "summary":
            agent.read(1200)
            ask_to_compact()
        while status()["compactions"] == before:
            agent.read(1200)
        assert bool(server.of_kind("summary")) == (request.param == "summary")
        return server.seen[-1].text + json.dumps(server.seen[-1].messages)

    return compact


def handover_after(agent, server):
    agent.read(1000)
    ask_to_compact()
    agent.read(10)
    return server.seen[-1].messages[1]["content"]


def recall(agent, server, command, answer=NOT_FOUND):
    agent.add_calls(("bash", {"command": command}, answer)).send()
    return server.seen[-1].messages[-1]["content"]


def test_dropping_keeps_every_reply_and_the_cache_before_it(agent, server, proxy):
    agent.send()
    while status()["compactions"] < 2:
        agent.read(700)
    last = server.seen[-1]
    assert server.of_kind("summary") == []
    assert [m for m in last.messages if m["role"] != "tool"] == [
        m for m in agent.api.as_chat(agent.body)["messages"] if m["role"] != "tool"
    ]
    assert "[Dropped: read src/file1.py (54 lines)]" in last.text
    assert last.text.count("lcs recall WORDS") == 1
    assert last.messages[-1]["content"] == agent.messages[-1]["content"]
    assert last.prompt <= 8192 * 0.55
    assert last.cached > 500
    assert len(proxy.saying("by dropping old outputs")) == 2


def test_when_dropping_is_not_enough_the_summary_sees_the_outputs(agent, server):
    while not server.of_kind("summary"):
        agent.add_reads(300).messages[-2]["content"] = "Hm. " * 300
        agent.send()
    assert "f1 1 " in server.of_kind("summary")[0].text
    assert status()["compactions"] == 1


def test_without_a_summary_dropping_comes_before_a_digest(agent, server):
    server.summary = Say("")
    while server.seen == [] or not status()["compactions"]:
        agent.add_reads(300).messages[-2]["content"] = "Hm. " * 300
        agent.send()
    assert "[Dropped: " in server.seen[-1].text
    assert "No summary could be written" not in server.seen[-1].text


def test_a_dropped_command_says_how_it_ended(agent, compact):
    agent.add_calls(
        ("bash", {"command": "pytest -q"}, f"{filler(300)}\n1 failed, 9 passed\n\nCommand exited with code 1")
    )
    assert 'pytest -q: failed, exit code 1: "1 failed, 9 passed"' in compact(agent.as_("pi"))


def test_a_message_that_came_with_an_output_is_kept(agent, compact):
    queued = "<system-reminder>The user sent the following message: Use tabs.</system-reminder>"
    assert "Use tabs." in compact(agent.as_("Claude Code").add_calls(("Read", {}, f"{filler(300)}\n\n{queued}")))


def test_the_plan_is_kept(agent, compact):
    todos = [{"content": f"Open item {n}", "status": "pending"} for n in range(3)]
    shown = compact(agent.add_calls(("todowrite", {"todos": todos}, "ok")))
    assert [todo for todo in todos if todo["content"] not in shown] == []


def test_a_skills_rules_are_kept(agent, compact):
    rules = "Write the test first. " * 20
    assert rules.strip() in compact(agent.add_calls(("skill", {"name": "tdd"}, rules)))


def test_a_large_skill_is_named(agent, server):
    assert "the skill tdd" in handover_after(agent.add_calls(("skill", {"name": "tdd"}, filler(2000))), server)


def test_a_reminder_of_the_skills_is_kept(agent, compact):
    assert "Skills: tdd, sql" in compact(agent.add_user("<system-reminder>Skills: tdd, sql</system-reminder>"))


def test_the_users_answer_to_a_question_is_kept(agent, compact):
    answer = "Use Postgres, " + "because it is there already, " * 10 + "and thanks."
    assert answer in compact(agent.add_calls(("question", {"question": "Which database?"}, answer)))


def test_cards_after_the_task_do_not_take_its_place(agent, server):
    agent.add_user(task := filler(900, "task"))
    for card in ("## Tool Usage Guidance\nRead first.", "# Project instructions (AGENTS.md)\nUse tabs."):
        agent.messages.append({"role": "user", "content": card})
    handover = handover_after(agent, server)
    assert f"# The user wrote\n{task}" in handover
    assert 'last message in the record: "task 1 ' in handover
    assert "Use tabs." in handover


def test_the_list_of_files_is_true(agent, server):
    agent.add_calls(
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: patched.py\n*** End Patch"}, "Done"),
        ("read_files", {"files": [{"path": "one.py"}, {"path": "two.py"}]}, "x"),
        ("bash", {"command": "echo x >> appended.py"}, ""),
        ("edit", {"path": "refused.py"}, "Error: the text to replace was not found"),
        ("read", {"path": "missing.py"}, "ENOENT: no such file"),
    )
    handover = handover_after(agent, server)
    assert "\nRead: one.py, two.py, src/file1.py\n" in handover
    assert "\nPerhaps changed: patched.py, appended.py\n" in handover
    assert '- edit refused.py: "Error: the text to replace was not found"' in handover


def test_a_thousand_turns_do_not_fill_the_window_with_handover(agent, server):
    server.engine.window = 16384
    for n in range(1000):
        agent.add_calls(("bash", {"command": f"touch file{n}"}, "")).add_user(f"Step {n}.")
    agent.send()
    assert server.seen[-1].prompt < 16384 * 0.8
    assert len(server.seen[-1].messages[1]["content"]) < 16384 * 1.2


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("lcs recall whimbrel port", NEEDLE),
        ("cd /src && lcs recall 'Whimbrel' 2>&1 | head", NEEDLE),
        ("lcs recall 数据库端口", "五四三二"),
    ],
)
def test_recall_finds_a_hidden_line_and_its_answer_stays(agent, server, compact, command, line):
    assert line not in compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    answer = recall(agent, server, command)
    assert line in answer
    assert re.search(r"From read net.ini, \d+ turns ago:", answer)
    assert NOT_FOUND not in answer
    agent.read(10)
    assert server.seen[-1].cached == server.seen[-2].prompt


def test_recall_finds_the_middle_of_a_cut_result_and_is_bounded(agent, server):
    agent.add_calls(("bash", {"command": "make"}, f"{filler(9000)}\n{NEEDLE}\n{filler(9000)}")).send()
    assert "lcs recall WORDS" in server.seen[-1].text
    assert NEEDLE in recall(agent, server, "lcs recall whimbrel")
    assert len(recall(agent, server, "lcs recall warm cat")) < 2200


def test_recall_beside_another_command_keeps_its_output(agent, server):
    assert recall(agent, server, "lcs recall x; ls", "a.py").endswith("a.py")


def test_recall_sees_neither_another_conversation_nor_past_a_clear(agent, proxy, server, compact):
    compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    lcs("clear")
    agent.ask("Anew.")
    for asking in (agent, Agent(proxy.url, agent.api, tools=agent.options["tools"]).add_user("Go.")):
        assert "No hidden line matches" in recall(asking, server, "lcs recall whimbrel")


def test_a_model_without_a_shell_is_not_told_of_recall(proxy, compact):
    assert "recall" not in compact(Agent(proxy.url).add_user("Go."))


def test_a_question_brings_hidden_lines_only_for_a_rare_name_that_is_out_of_view(agent, server, compact):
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
    compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    agent.add_calls(("read", {"path": "net.ini"}, text)).send()
    assert server.seen[-1].messages[-1]["content"] == text


def test_a_cut_read_and_a_recall_are_still_that_once_dropped(agent, server):
    agent.as_("pi").add_calls(("read", {"path": "huge.py"}, filler(9000))).send()
    recall(agent, server, "lcs recall warm cat", f"{NOT_FOUND}\n\nCommand exited with code 127")
    while not status()["compactions"]:
        agent.read(1200)
    assert "from lcs recall warm cat: a recall" in server.seen[-1].text
    handover = handover_after(agent, server)
    assert re.search("(?i)partly read:?\\shuge.py", handover)
    assert "127" not in handover


def test_a_reread_that_is_answered_unchanged_gets_the_text_once(agent, server, compact):
    compact(agent.add_calls(("read", {"path": "net.ini"}, HAYSTACK)))
    for _ in range(2):
        agent.add_calls(("read", {"path": "net.ini"}, "File unchanged since last read.")).send()
        assert server.seen[-1].text.count(HAYSTACK) == 1


def test_recall_explains_itself_to_a_person():
    assert "lcs answers it" in lcs("recall", "--the", "port").stdout


def test_a_pin_waits_for_a_compaction_and_goes_at_the_next_after_unpin(agent, server, compact):
    agent.send()
    lcs("pin", "Staging is read-only.")
    lcs("pin", "Use", "tabs.")
    agent.read(10)
    assert server.seen[-1].cached == server.seen[-2].prompt
    assert lcs("pin").stdout == "1. Staging is read-only.\n2. Use tabs.\n"
    compact(agent)
    compact(agent)
    assert server.seen[-1].text.count("Staging is read-only.") == 1
    lcs("unpin", "1")
    assert "Staging" not in compact(agent)
    assert "Use tabs." in server.seen[-1].text


def test_pins_that_cannot_be_meant_are_refused(agent):
    agent.send()
    assert "no pins" in lcs("unpin", expect=1).stderr
    assert "Pins may take 3072 bytes" in lcs("pin", "x" * 4000, expect=1).stderr
    lcs("pin", "Use tabs.")
    lcs("pin", "Use \x1b[31mgit.")
    assert "2. Use  [31mgit." in lcs("unpin", "use", expect=1).stderr


@pytest.mark.parametrize("by_id", [False, True])
def test_a_focus_reaches_the_summary(agent, server, by_id):
    agent.read(1000)
    lcs("compact", *([conversations()[0]["id"]] if by_id else []), "the failing", "test")
    agent.read(10)
    assert "above all: the failing test" in server.of_kind("summary")[0].text


@pytest.mark.parametrize(("value", "summaries"), [(" Summary\r", 1), ("AUTO", 0), ("", 0)])
def test_the_way_to_compact_is_a_setting(keep, server, value, summaries):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH=value)).url).add_user("Go.")
    agent.read(5500)
    agent.read(1500)
    assert len(server.of_kind("summary")) == summaries


def test_another_way_is_an_error():
    assert "auto or summary" in lcs("serve", expect=1, env={"LITTLE_CODER_COMPACT_WITH": "drop"}).stderr
