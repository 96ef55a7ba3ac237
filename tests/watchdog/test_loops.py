"""The alarm on a model that repeats its calls."""

from dataclasses import replace

import pytest

from lab.neutral import exchange, history_of, user
from littlecoder_status.watchdog.history.loop_breaking import must_end, with_an_alarm, without_repeats
from littlecoder_status.watchdog.history.loops import find_loop
from littlecoder_status.watchdog.messages import Message

FAILS = "1 failed in 0.12s\nCommand exited with code 1"
TEST = ("bash", {"command": "pytest -q"}, FAILS)
READ = ("read", {"path": "a.py"}, "x = 1")
GREP = ("bash", {"command": "grep -r x ."}, "a.py:x = 1")
BAD_EDIT = ("edit", {"path": "a.py", "oldText": "y"}, "Could not find the exact text in a.py.")
WRITE = ("write", {"path": "a.py", "content": "x = 2"}, "Successfully wrote 5 bytes")
TAIL = ("bash", {"command": "tail build.log"}, "compiling")


def edit(number):
    return "edit", {"path": "a.py", "oldText": f"{number}"}, "Successfully replaced 1 block"


def look(number):
    return "read", {"path": f"{number}.py"}, f"y = {number}"


def history(*steps, profile="pi"):
    messages = [user("Fix it.")]
    for step in steps:
        messages += [step] if isinstance(step, Message) else exchange(*step)
    return history_of(messages, profile)


@pytest.mark.parametrize(
    ("steps", "times", "calls"),
    [
        ([TEST] * 3, 3, ["pytest -q"]),
        ([edit(1), *[TEST] * 12], 12, ["pytest -q"]),
        ([BAD_EDIT] * 3, 3, ["edit a.py"]),
        ([READ, GREP, READ, GREP, READ], 3, ["grep -r x .", "read a.py"]),
        ([WRITE, TEST] * 3, 3, ["write a.py", "pytest -q"]),
        ([TEST, look(1), TEST, look(2), TEST], 3, ["pytest -q"]),
        ([TEST, (*TEST[:2], FAILS.replace("0.12", "0.3")), TEST], 3, ["pytest -q"]),
        ([("bash", {"command": "ls", "description": f"Try {n}"}, "a") for n in range(3)], 3, ["ls"]),
        ([TEST, TEST, user("You just made the exact same tool call as your previous turn."), TEST], 3, ["pytest -q"]),
    ],
)
def test_a_loop_is_found(steps, times, calls):
    loop = find_loop(history(*steps))
    assert (loop.times, loop.calls) == (times, calls)


@pytest.mark.parametrize(
    "steps",
    [
        [TEST, TEST],
        [TEST, edit(1), TEST, edit(2), TEST],
        [edit(1), TEST] * 3,
        [TEST, TEST, ("bash", {"command": "pip install x"}, "ok"), TEST],
        [TEST, TEST, ("bash", {"command": "sed -i s/1/2/ a.py"}, ""), TEST],
        [TEST, TEST, (*TEST[:2], "2 failed")],
        [TEST, TEST, user("Run it once more."), TEST],
        [TEST, TEST, TEST, look(1)],
        [TEST, *map(look, range(9)), TEST, TEST],
        [("bash", {"command": "sleep 30 && tail build.log"}, "compiling")] * 5,
        [TAIL, ("bash", {"command": "sleep 5"}, "")] * 4 + [TAIL],
        [("bash", {"command": "make > build.log 2>&1 &"}, ""), TAIL, TAIL, TAIL],
        [("ShellLog", {"id": "job1"}, 'job1 "train" running · 5s')] * 5,
        [("browser_wait_for", {"time": 5}, "Waited")] * 4,
        [step for n in range(3) for step in (look(n), ("browser_click", {"on": "next"}, "Clicked"))],
    ],
)
def test_this_is_no_loop(steps):
    assert find_loop(history(*steps)) is None


def test_polling_in_codex_is_no_loop_but_repeating_a_command_after_its_end_is():
    running = "Wall time: 5 seconds\nProcess running with session ID 7\nOutput:\n"
    ended = "Wall time: 1 seconds\nProcess exited with code 0\nOutput:\n"
    steps = [("exec_command", {"cmd": "make"}, running), *[("write_stdin", {"session_id": 7}, running)] * 5]
    assert find_loop(history(*steps, profile="codex")) is None
    steps += [("write_stdin", {"session_id": 7}, ended), *[("exec_command", {"cmd": "ls"}, ended)] * 3]
    assert find_loop(history(*steps, profile="codex")).times == 3


@pytest.mark.parametrize(("images", "is_a_loop"), [("abc", False), ("aaa", True)])
def test_screenshots_are_the_same_result_only_if_their_images_are(images, is_a_loop):
    steps = []
    for image in images:
        attached = replace(user("Attached image(s) from tool result:"), media=({"image": image},))
        steps += [("read", {"path": "screen.png"}, "Read image file [image/png]"), attached]
    assert (find_loop(history(*steps)) is not None) == is_a_loop


def test_reading_again_what_lcs_has_dropped_is_no_loop():
    whole = history(READ, look(1), READ, look(2), READ)
    assert find_loop(whole)
    assert find_loop(whole.with_edit("drop", 6, whole.messages[6].with_text("[Dropped]"))) is None


def test_an_agent_without_tools_can_loop_too():
    step = [Message("assistant", "Again.\n```bash\nls\n```"), user("<returncode>0</returncode>\n<output>a</output>")]
    looping = history(*step * 3, profile="mini-swe-agent")
    looping.transcript.has_tools = False
    assert with_an_alarm(looping, find_loop(looping)).view()[-1].text.count("the same result 3 times: ls") == 1


@pytest.mark.parametrize(
    "result",
    [
        "[12:0{n}:1{n}] connection refused",
        "request 7f3a9c{n}e{n}b-00{n}1-4a2b-9c3d-0123456789ab failed",
        "Fehler beim Versuch {n}{n}",
        "<Cart object at 0x7f00{n}a{n}b> in /tmp/tmpx{n}k2_q9/a.py, pid 4{n}1",
    ],
)
def test_results_that_differ_only_in_times_ids_or_counters_are_the_same(result):
    steps = [("bash", {"command": "./deploy"}, result.format(n=number)) for number in range(1, 5)]
    assert find_loop(history(*steps)).times == 4


def test_results_with_new_data_are_not():
    steps = [("next_page", {}, " ".join(str(page * 10 + row) for row in range(10))) for page in range(5)]
    assert find_loop(history(*steps)) is None


def change(old, new):
    return "edit", {"path": "a.py", "oldText": old, "newText": new}, "Successfully replaced 1 block"


@pytest.mark.parametrize("second_result", [FAILS, "2 errors\nCommand exited with code 2"])
def test_two_edits_that_undo_each_other_are_a_loop(second_result):
    cycle = [change("A", "B"), TEST, change("B", "A"), (*TEST[:2], second_result)]
    assert find_loop(history(*cycle * 2)) is None
    looping = history(*cycle * 8)
    assert find_loop(looping).times == 8
    assert len(without_repeats(looping, find_loop(looping)).view()) == 1 + 2 * 2 * len(cycle)


def test_paging_through_new_images_is_no_loop():
    steps = []
    for page in range(4):
        attached = replace(user("Attached image(s) from tool result:"), media=({"image": page},))
        steps += [("browser_screenshot", {}, "Took it."), attached, ("browser_get_key", {"key": "PageDown"}, "Pressed")]
    assert find_loop(history(*steps)) is None


@pytest.mark.parametrize(
    ("step", "ends"),
    [
        (TEST, True),
        (READ, True),
        (("bash", {"command": "git status"}, "nothing to commit"), True),
        (("bash", {"command": "gh run view 7"}, "* build"), False),
        (("bash", {"command": "./jobs show 7"}, "state: queued"), False),
        (("ci_get_status", {"id": 7}, "läuft"), False),
    ],
)
def test_a_poll_never_ends_the_turn(step, ends):
    assert must_end(find_loop(history(*[step] * 25))) == ends


def test_hiding_the_repeats_keeps_what_was_new_between_them():
    looping = history(TEST, look(1), TEST, look(2), TEST, look(3), TEST)
    calls = [call.parsed() for message in without_repeats(looping, find_loop(looping)).view() for call in message.calls]
    assert calls == [step[1] for step in (TEST, look(1), look(2), look(3), TEST)]


def test_an_alarm_does_not_stay_on_another_result():
    looping = history(TEST, TEST, TEST)
    edits = with_an_alarm(looping, find_loop(looping)).edits[6]
    passing = history_of([*looping.messages[:-1], looping.messages[-1].with_text("All passed.")], "pi")
    assert passing.with_stored(edits).view()[-1].text == "All passed."
