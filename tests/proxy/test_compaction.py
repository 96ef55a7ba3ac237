import json

import pytest

from lab.agent import Agent, filler
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, status, totals
from lab.stories import run_until_compacted
from littlecoder_status.conversation import served_model
from littlecoder_status.watchdog.prompts import DO_NOT_GUESS, NO_SUMMARY, RULES, THE_TASK_GOES_ON, USER


def test_a_run_that_outgrows_the_window_goes_on(agent, server, proxy):
    agent.ask("Fix the parser.")
    for _ in range(20):
        agent.explain(700)
    summaries, last = server.of_kind("summary"), server.seen[-1]
    assert server.refused == []
    assert status()["compactions"] == len(summaries) == len(proxy.saying("Compacted the history from 8")) >= 2
    # A real server has the newest reply in its cache, as it wrote it. The stand-in has to read those 700 tokens.
    assert min(summary.cached / (summary.prompt - 700) for summary in summaries) >= 0.95
    assert max(turn.prompt for turn in server.of_kind("turn")) < 0.8 * 8192
    for part in ["Fix the parser.", "SCRIPTED SUMMARY", DO_NOT_GUESS, *(f"src/file{n}.py" for n in range(1, 21))]:
        assert part in json.dumps(last.messages)
    assert totals() == server.totals()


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
    assert handover.index("Task X: rename the module.") < handover.index(second)
    assert server.seen[-1].text.count("Task Y") == 1


def test_the_tail_takes_up_to_a_tenth(agent, server):
    agent.ask("Go.")
    agent.explain(3000)
    last = run_until_compacted(agent, server, size=150)
    without_tail = server.engine.tokens(last.api.as_chat(last.body) | {"messages": last.messages[:2]})
    assert 819 - 200 < last.prompt - len(without_tail) <= 819


@pytest.mark.parametrize(
    "reply",
    [
        Say(""),
        Say(thought="Only thoughts."),
        Say("<think>BAD thoughts, never ended"),
        Say("BAD", calls=[("c", "read", {"path": "BAD"})]),
        Say('<tool_call>\n{"name": "read", "arguments": {"path": "BAD"}}\n</tool_call>'),
        Say("Let me look.\n<function=read>BAD</function>"),
        Say('{"name": "read", "arguments": {"path": "BAD"}}'),
    ],
)
def test_an_unusable_summary_gives_way_to_the_previous_one_and_a_digest(agent, server, proxy, reply):
    agent.ask("Go.")
    run_until_compacted(agent, server, size=1500)
    server.summary = reply
    for _ in range(4):
        agent.add_explanation(1500)
    answer = agent.explain(1500)
    text = server.seen[-1].text
    assert NO_SUMMARY in text
    assert "BAD" not in text + answer.text
    assert "All done." in answer.text
    assert "SCRIPTED SUMMARY" in text
    assert f"src/file{agent.files - 1}.py" in text
    assert len(proxy.saying("No usable summary")) == 1


@pytest.mark.parametrize("fault", ["error", "silence", "death", "early end"])
def test_the_turn_goes_on_when_the_summary_request_fails(agent, server, proxy, monkeypatch, fault):
    monkeypatch.setattr(served_model, "SILENCE_SECONDS", 0.2)
    faults = {
        "error": lambda handler: handler.send_json(500, {"error": {"message": "out of memory"}}),
        "silence": lambda handler: handler.hung_up(),
        "death": lambda handler: handler.send_events([], end=False),
        "early end": lambda handler: handler.send_events(agent.api.stream({}, Say("Half a sum"), 0, 0)[:-2]),
    }
    server.intercept = lambda handler, seen: seen.kind == "summary" and faults[fault](handler)
    agent.ask("Go.")
    assert "No summary could be written" in run_until_compacted(agent, server, size=1500).text
    assert proxy.saying({"error": "out of memory", "silence": "silent"}.get(fault, "broke off"))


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


def test_an_attachment_of_the_latest_message_survives(proxy, server):
    agent = Agent(proxy.url)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    agent.add_user("Go.").explain(5500)
    agent.ask([{"type": "text", "text": "What is this?"}, image])
    text, kept = server.seen[-1].messages[-1]["content"]
    assert "What is this?" in text["text"]
    assert kept == image


def test_edits_and_totals_survive_a_restart(keep, agent, server, proxy):
    agent.ask("Go.")
    agent.read(9000)
    before = run_until_compacted(agent, server, size=1500)
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    agent.read(50)
    assert server.seen[-1].cached == before.prompt
    assert status()["compactions"] == 1
    assert status()["trims"] == 1
    assert totals() == server.totals()


def test_a_compaction_falls_away_on_a_rewind(agent, server):
    agent.ask("Go.")
    run_until_compacted(agent, server, size=1500)
    del agent.messages[3:]
    agent.ask("Try another way.")
    assert server.seen[-1].asked == agent.body


def test_compact_acts_at_the_next_request_and_once(agent, server, proxy):
    agent.ask("Go.")
    ask_to_compact()
    agent.read(300)
    assert proxy.saying("Did not compact")
    agent.read(300)
    ask_to_compact()
    agent.read(300)
    agent.read(300)
    assert server.kinds == ["turn", "turn", "turn", "summary", "turn", "turn"]
    assert status()["watchdog"] == "armed"


def test_no_digest_is_made_while_the_server_is_down(agent, server):
    agent.add_user("Go.").explain(5500)
    server.close()
    answer = agent.read(1500, expect=502)
    assert server.url in answer.json()["error"]["message"]
    assert status()["watchdog"] == "armed"
    assert status()["compactions"] == 0


def test_a_paste_in_mid_run_is_sent_once(agent, server):
    agent.add_user("Go.").explain(4500)
    paste = filler(3700, "pasted")
    agent.add_reads(10).messages.append({"role": "user", "content": paste})
    agent.send()
    assert status()["compactions"] == 1
    assert server.seen[-1].text.count(paste) == 1


def test_results_are_cut_deeper_before_the_summary_is(agent, server):
    server.summary = Say(filler(400, "summary"))
    agent.add_user("Go.").explain(3000)
    agent.read(*[600] * 20)
    assert server.summary.text in server.seen[-1].text


def test_a_new_turn_that_is_only_a_reminder_still_reaches_the_model(agent, server):
    agent.add_user("Go.").explain(6000)
    agent.ask(reminder := f"<system-reminder>The build failed. {filler(900)}</system-reminder>")
    assert status()["compactions"] == 1
    assert reminder in server.seen[-1].text
    assert THE_TASK_GOES_ON.format(message="Go.") in server.seen[-1].text


def test_turns_that_carry_a_tools_image_are_not_the_users_request(proxy, server):
    agent = Agent(proxy.url).add_user("Task X.").add_user("Task Y.")
    attached = [{"type": "text", "text": "Attached image(s) from tool result:"}, {"type": "image_url", "image_url": {}}]
    while not server.of_kind("summary"):
        agent.add_explanation(900).messages.append({"role": "user", "content": attached})
        agent.send()
    handover = server.seen[-1].messages[1]["content"]
    assert f"{USER}\nTask Y." in handover
    assert THE_TASK_GOES_ON.format(message="Task Y.") in handover
    assert "Attached" not in handover


def test_a_large_newest_call_does_not_starve_the_summary(agent, server):
    server.engine.window = 32768
    agent.add_user("Go.").explain(25000, thought="Hm.")
    agent.add_calls(("edit", {"path": "a.py", "text": filler(6000)}, "ok")).send()
    [summary] = server.of_kind("summary")
    assert summary.limit >= 2048
    assert summary.cached / summary.prompt >= 0.95
