"""What the model loaded or started for the task in hand outlasts a compaction, and what it reads of it is true."""

import json

import pytest

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.handover.handover import handed_over
from littlecoder_status.watchdog.history.mend import mend
from littlecoder_status.watchdog.history.steps import steps_of
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped
from littlecoder_status.watchdog.messages import Call, Message

TASK = user("Make the parser keep its comments.")
NEXT_TASK = [Message("assistant", "The parser keeps them now."), user("Now write the page on how to install it.")]
SCHEMAS = "<functions>\n" + lines(300, "parameter") + "\n</functions>"
SKILL = lines(500, "advice")


def handover_of(messages, profile="cautious", room=8000):
    history = history_of([TASK, *messages, *reads(10)], profile)
    return handed_over(history, len(history.messages) - 2, "A summary.", room).handover.text


def after_a_drop(messages, profile="cautious"):
    return with_old_steps_dropped(history_of([TASK, *messages, *reads(1000, 10)], profile), 100).view()[1:]


SPAWNED = {
    "codex": ("spawn_agent", '{"agent_id":"a7","nickname":"Ada"}'),
    "Claude Code": ("Agent", "Async agent launched successfully.\nagentId: a7 (internal ID)\nIt is at work."),
    "qwen-code": ("agent", "Background agent launched successfully.\ntask_id: a7 (internal ID)"),
}


def spawned(profile):
    name, result = SPAWNED[profile]
    return exchange(name, {"prompt": "Review the lexer."}, result)


def waited(status):
    result = json.dumps({"status": status, "timed_out": not status})
    return exchange("wait_agent", {"targets": ["a7", "b8"]}, result)


def polled(status):
    tags = f"<task_id>a7</task_id>\n\n<task_type>local_agent</task_type>\n\n<status>{status}</status>"
    return exchange("TaskOutput", {"task_id": "a7"}, f"<retrieval_status>success</retrieval_status>\n\n{tags}")


NOTICE = user('<subagent_notification>\n{"agent_id":"a7","status":{"completed":"Fine."}}\n</subagent_notification>')


@pytest.mark.parametrize(
    ("profile", "later", "is_at_work"),
    [
        *((profile, [], True) for profile in SPAWNED),
        ("codex", waited({}), True),
        ("codex", waited({"b8": {"completed": 'I met "a7": {"completed"'}}), True),
        ("codex", waited({"b8": "shutdown", "a7": {"completed": "Fine."}}), False),
        ("codex", exchange("close_agent", {"target": "a7"}, '{"previous_status":"running"}'), False),
        ("codex", [NOTICE], False),
        ("Claude Code", polled("running"), True),
        ("Claude Code", polled("completed"), False),
        ("Claude Code", [user("<task-notification>\n<task-id>a7</task-id>\n</task-notification>")], False),
    ],
)
def test_a_sub_agents_id_is_kept_until_it_has_ended(profile, later, is_at_work):
    end = handover_of([*spawned(profile), *later], profile).partition(prompts.END_OF_THE_RECORD)[2]
    assert ("Review the lexer.: sub-agent ID a7" in end) == is_at_work


def test_a_sub_agents_report_is_not_the_users_message():
    assert history_of([TASK, *spawned("codex"), NOTICE], "codex").transcript.latest_words() == 0


def test_a_stub_says_of_a_command_in_the_background_only_what_stays_true():
    result = f"Wall time: 5 seconds\nProcess running with session ID 7\nOutput:\n{lines(300)}"
    stub = after_a_drop(exchange("exec_command", {"cmd": "make"}, result), "codex")[1].text
    assert "from make: went on in the background, session ID 7]" in stub


@pytest.mark.parametrize("name", ["tool_search", "ToolSearch"])
def test_a_fetched_tool_stays_until_its_task_has_ended(name):
    fetched = exchange(name, {"query": "select:deploy"}, SCHEMAS)
    assert after_a_drop(fetched)[:2] == fetched
    assert handover_of(fetched * 2).count(SCHEMAS) == 1
    assert SCHEMAS not in after_a_drop([*fetched, *NEXT_TASK])[1].text
    assert SCHEMAS not in handover_of([*fetched, *NEXT_TASK])


def test_the_model_is_told_to_fetch_again_a_tool_for_which_there_is_no_room():
    handover = handover_of(exchange("tool_search", {"query": "deploy"}, SCHEMAS), room=1000)
    assert prompts.TOOLS_LEFT_OUT.format(call="tool_search deploy") in handover


@pytest.mark.parametrize(
    ("profile", "loaded"),
    [
        ("opencode", exchange("skill", {"name": "lexing"}, SKILL)),
        ("pi", exchange("read", {"path": "skills/lexing/SKILL.md"}, SKILL)),
        ("Claude Code", [user(f"Base directory for this skill: /skills/lexing\n\n{SKILL}")]),
        ("codex", [user(f"<skill>\n<name>lexing</name>\n{SKILL}\n</skill>")]),
    ],
)
def test_the_skill_in_use_gets_room_before_other_rules(profile, loaded):
    rules = Message("system", lines(500, "rule"))
    assert SKILL in handover_of([*loaded, rules], profile, room=3500)


def test_a_skill_is_cut_only_after_the_other_new_outputs(fitted):
    calls = (Call("1", "skill", '{"name": "lexing"}'), Call("2", "read", '{"filePath": "a.py"}'))
    results = [Message("tool", lines(2200, "advice"), call_id="1"), Message("tool", lines(2000), call_id="2")]
    shown = fitted([TASK, Message("assistant", calls=calls), *results], profile="opencode").view()
    assert shown[-2] == results[0]
    assert shown[-1] != results[1]


def sharing_an_id(commands, results):
    calls = tuple(Call("call_0", "bash", json.dumps({"command": command})) for command in commands)
    return [Message("assistant", calls=calls), *(Message("tool", text, call_id="call_0") for text in results)]


def test_calls_that_share_an_id_each_have_their_own_result():
    messages = sharing_an_id(["make a", "make b", "make b"], ["built", "no rule\n\nCommand exited with code 2"])
    assert [step.line() for step in steps_of(history_of(messages, "pi"), 0, 3)] == [
        '- make a: "built"',
        '- make b: failed, exit code 2: "no rule"',
        "- make b: no result",
    ]
    assert [result.text for result in mend([TASK, *messages])[0][2:]] == ["built", messages[2].text, prompts.NO_RESULT]


def test_only_the_call_that_lost_its_arguments_is_said_to_have():
    reply, first, second = after_a_drop(sharing_an_id(["make a", f"echo {'b' * 500}"], ["built", "b"]), "pi")[:3]
    assert reply.calls[0].parsed() == {"command": "make a"}
    assert first.text == "built"
    assert second.text != "b"


@pytest.mark.parametrize("profile", ["pi", "codex", "cautious"])
@pytest.mark.parametrize(("tool", "arguments"), [("read", {"path": "a.json"}), ("shell", {"command": "cat a.json"})])
def test_a_json_file_of_one_line_is_cut_as_its_own_text(fitted, profile, tool, arguments):
    text = json.dumps([{"id": number, "name": "widget"} for number in range(1500)])
    cut = fitted([TASK, *exchange(tool, arguments, text)], profile=profile).view()[-1].text
    assert cut.startswith(text[:200])
    assert f"has 1 line ({len(text)} bytes). {prompts.ONE_LONG_LINE}" in cut


def ran(command):
    return exchange("exec_command", {"cmd": command}, "Process exited with code 0\nOutput:\n")


def patched(headers):
    patch = f"*** Begin Patch\n{headers}\n*** End Patch"
    return exchange("apply_patch", {"input": patch}, "Success. Updated the following files:")


@pytest.mark.parametrize(
    ("steps", "listed"),
    [
        (ran("rm old.py"), ["Removed: old.py"]),
        (ran("rm old.py; ls"), ["Perhaps removed: old.py"]),
        (ran("mv old.py new.py"), ["Changed: new.py", "Removed: old.py"]),
        (ran("touch old.py") + ran("rm old.py"), ["Removed: old.py"]),
        (ran("rm old.py") + ran("touch old.py"), ["Changed: old.py"]),
        (patched("*** Delete File: old.py"), ["Removed: old.py"]),
        (patched("*** Update File: old.py\n*** Move to: new.py"), ["Changed: new.py", "Removed: old.py"]),
        (exchange("delete_file", {"path": "old.py"}, "Gone."), ["Perhaps removed: old.py"]),
    ],
)
def test_a_file_that_is_gone_is_not_listed_as_changed(steps, listed):
    titles = tuple(prompts.FILES.values())
    assert [line for line in handover_of(steps, "codex").splitlines() if line.startswith(titles)] == listed
