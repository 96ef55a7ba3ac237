"""The handover: what a compaction keeps of the turns that it hides."""

import pytest

from lab.agent import Agent, filler
from lab.product import Proxy, status
from lab.stories import handover_after, run_until_compacted, with_a_shell
from littlecoder_status.watchdog.prompts import RULES, THE_TASK_GOES_ON


@pytest.mark.parametrize(("way", "summaries"), [("auto", 0), ("summary", 1)])
def test_a_new_task_is_verbatim_and_comes_last(keep, server, way, summaries):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_COMPACT_WITH=way)).url)
    agent.ask("Task X: rename the module.")
    for _ in range(8):
        agent.read(700, thought="Thinking about the next file.")
    second = "Task Y: add  tests,\n\tkeep «quotes». " + filler(1000)
    agent.ask(second)
    assert status()["compactions"] == 1
    assert len(server.of_kind("summary")) == summaries
    assert all(summary.cached / summary.prompt >= 0.95 for summary in server.of_kind("summary"))
    handover = server.seen[-1].messages[1]["content"]
    assert "Task X: rename the module." in handover
    assert server.seen[-1].text.endswith(second)
    assert server.seen[-1].text.count("Task Y") == 1


def test_the_tail_takes_up_to_a_tenth(agent, server):
    agent.ask("Go.")
    agent.explain(3000)
    last = run_until_compacted(agent, server, size=150)
    without_tail = server.engine.tokens(last.api.as_chat(last.body) | {"messages": last.messages[:2]})
    assert 819 - 200 < last.prompt - len(without_tail) <= 819


def test_a_system_message_in_mid_history_is_kept_as_rules(proxy, server):
    agent = Agent(proxy.url)
    agent.ask("Go.")
    agent.add_explanation(5500).messages.append({"role": "system", "content": "Plan mode is on."})
    agent.send()
    agent.add_reads(1200).messages.append({"role": "system", "content": "Plan mode is off."})
    agent.send()
    assert f"{RULES}\nPlan mode is on." in server.seen[-1].messages[1]["content"]
    assert server.seen[-1].messages[-1]["content"] == "Plan mode is off."


def test_over_budget_the_first_and_last_user_messages_stay_whole(agent, server):
    first, short, last = "First. " + filler(300, "a"), "A short one.", "Last. " + filler(300, "z")
    agent.add_user(first).add_user("Long. " + filler(3000, "m")).add_user(short).add_user(last).send()
    handover = run_until_compacted(agent, server).messages[1]["content"]
    assert first in handover
    assert last in handover
    assert short in handover
    assert "[shortened]\nLong. m 1 " in handover
    assert "m 100 " not in handover


def test_files_are_listed_by_use_across_compactions(agent, server):
    agent.ask("Go.")
    agent.add_calls(
        ("read_file", {"file_path": "whole.py"}, "x"),
        ("read", {"filePath": "part.py", "offset": 5}, "x"),
        ("read", {"path": "cut.py"}, filler(9000)),
        ("write_file", {"file_path": "new.py"}, "ok"),
        ("grep", {"path": "searched"}, "x"),
    ).send()
    handover = run_until_compacted(agent, server, size=1500, times=2).messages[1]["content"]
    assert "\nRead: whole.py, src/file1.py" in handover
    assert "\nPartly read: part.py, cut.py\n" in handover
    assert "\nPerhaps changed: new.py\n" in handover
    assert ", searched" not in handover


def test_a_new_turn_that_is_only_a_reminder_still_reaches_the_model(agent, server):
    agent.add_user("Go.").explain(6000)
    agent.ask(reminder := f"<system-reminder>The build failed. {filler(900)}</system-reminder>")
    assert status()["compactions"] == 1
    assert reminder in server.seen[-1].text
    assert THE_TASK_GOES_ON.format(message="Go.") in server.seen[-1].text


def test_the_plan_is_kept(agent, compact):
    with_a_shell(agent)
    todos = [{"content": f"Open item {n}", "status": "pending"} for n in range(3)]
    shown = compact(agent.add_calls(("todowrite", {"todos": todos}, "ok")))
    assert [todo for todo in todos if todo["content"] not in shown] == []


def test_a_skills_rules_are_kept(agent, compact):
    with_a_shell(agent)
    rules = "Write the test first. " * 20
    assert rules.strip() in compact(agent.add_calls(("skill", {"name": "tdd"}, rules)))


def test_a_large_skill_is_named(agent, server):
    with_a_shell(agent)
    assert "the skill tdd" in handover_after(agent.add_calls(("skill", {"name": "tdd"}, filler(2000))), server)


def test_a_reminder_of_the_skills_is_kept(agent, compact):
    with_a_shell(agent)
    assert "Skills: tdd, sql" in compact(agent.add_user("<system-reminder>Skills: tdd, sql</system-reminder>"))


def test_the_users_answer_to_a_question_is_kept(agent, compact):
    with_a_shell(agent)
    answer = "Use Postgres, " + "because it is there already, " * 10 + "and thanks."
    assert answer in compact(agent.add_calls(("question", {"question": "Which database?"}, answer)))


def test_cards_after_the_task_do_not_take_its_place(agent, server):
    with_a_shell(agent)
    agent.add_user(task := filler(900, "task"))
    for card in ("## Tool Usage Guidance\nRead first.", "# Project instructions (AGENTS.md)\nUse tabs."):
        agent.messages.append({"role": "user", "content": card})
    handover = handover_after(agent, server)
    assert f"# The user wrote\n{task}" in handover
    assert 'last message in the record: "task 1 ' in handover
    assert "Use tabs." in handover


def test_the_list_of_files_is_true(agent, server):
    with_a_shell(agent)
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
    with_a_shell(agent)
    server.engine.window = 16384
    for n in range(1000):
        agent.add_calls(("bash", {"command": f"touch file{n}"}, "")).add_user(f"Step {n}.")
    agent.send()
    assert server.seen[-1].prompt < 16384 * 0.8
    assert len(server.seen[-1].messages[1]["content"]) < 16384 * 1.2
