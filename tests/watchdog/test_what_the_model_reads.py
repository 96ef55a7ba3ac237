"""What a handover, a stub and the request for a summary tell the model."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.neutral import exchange, history_of, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.handover.handover import folded, for_another_conversation, handed_over, rewritten
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped
from littlecoder_status.watchdog.messages import Message, size_of
from littlecoder_status.watchdog.model import Reply

ENDLESS = 10**9


def answer(text):
    return Message("assistant", text)


def task(name, *steps):
    return [user(f"Do the {name} task."), *steps, answer(f"The {name} task is done.")]


def thinking(steps, tokens):
    return [replace(step, reasoning=lines(tokens, "thought")) if step.calls else step for step in steps]


def text_of(history):
    return "\n\n".join(message.text for message in history.view())


def asked_of(model):
    return model.asked[-1][-1].text


def summarised_and_folded(tail):
    """The summary is written in the first of three tasks, and a fold hides all but the `tail` last messages."""
    messages = [*task("first", *reads(50, 50)), *task("second", *reads(50)), *task("third", *reads(50, 50))[:-1]]
    early = handed_over(history_of(messages[:5]), 3, "No file has been changed yet.", 4000)
    return folded(history_of(messages).with_handover(early.handover), len(messages) - tail, 4000)


def test_the_head_never_calls_a_message_the_latest():
    history = summarised_and_folded(tail=5)
    assert not re.search("latest|current|in hand|now", history.handover.text[: history.handover.head])
    assert text_of(history).count("# The user's next message\n\nDo the third task.") == 1


def test_the_end_names_the_task_in_hand_if_its_message_is_hidden():
    end = summarised_and_folded(tail=2).handover.text.partition(prompts.END_OF_THE_RECORD)[2]
    assert prompts.THE_TASK_GOES_ON.format(message="Do the third task.") in end


def test_a_task_that_ends_below_the_handover_is_not_called_the_one_in_hand():
    assert summarised_and_folded(tail=6).handover.text.endswith(
        prompts.THE_TASK_IS_BELOW.format(message="Do the third task.")
    )


@pytest.mark.parametrize("is_written_again", [False, True])
def test_a_summary_is_dated_by_its_place(is_written_again):
    history = summarised_and_folded(tail=5)
    text = (rewritten(history, 4000) if is_written_again else history).handover.text
    assert "later turns may have overtaken it" in prompts.SUMMARY
    in_order = ["Do the first", f"{prompts.SUMMARY}\nNo file has", "first task is done", "Do the second"]
    assert sorted(in_order, key=text.index) == in_order


def test_a_summary_is_told_that_unread_results_will_follow(fitted, model):
    [reply, _] = exchange("read", {}, "")
    reply = replace(reply, calls=tuple(reply.calls[0]._replace(id=f"unread{n}") for n in range(3)))
    results = [Message("tool", f"Result {n}.", call_id=f"unread{n}") for n in range(3)]
    history = fitted([user("Go."), *reads(1000), reply, *results], is_manual=True)
    assert sum(prompts.UNREAD_RESULT in message.text for message in model.asked[-1]) == 3
    assert "You get its result after your summary" in prompts.UNREAD_RESULT
    assert history.view()[-3:] == results


def plan(*entries):
    return exchange("todowrite", {"todos": [{"content": entry, "status": "pending"} for entry in entries]}, "Saved.")


@pytest.mark.parametrize("is_in_view", [False, True])
def test_a_plan_that_the_model_has_emptied_is_gone(is_in_view):
    messages = [user("Port it."), *plan("port the parser"), user("No, forget that."), *plan(), *reads(50)]
    assert "port the parser" not in folded(history_of(messages), 4 if is_in_view else 6, 4000).handover.text


def test_a_plan_from_before_the_latest_message_is_marked_as_older():
    messages = [user("Port it."), *plan("port the parser"), *exchange("todowrite", {"command": "view"}, "…")]
    assert f"{prompts.PLAN}\n- [pending] port" in folded(history_of([*messages, *reads(50)]), 5, 4000).handover.text
    later = folded(history_of([*messages, user("No, fix the docs.")]), 5, 4000).handover.text
    assert f"{prompts.OLDER_PLAN}\n- [pending] port" in later


@settings(max_examples=40)
@given(
    sizes=st.lists(st.integers(1, 900) | st.sampled_from([322, 348, 666, 692, 7000]), min_size=2, max_size=14),
    has_a_summary=st.booleans(),
)
def test_with_endless_room_everything_is_whole(sizes, has_a_summary):
    texts = [(f"text {n} of the dialogue\n" * size)[: size - 1] + "." for n, size in enumerate(sizes)]
    messages = [Message("assistant" if n % 2 else "user", text) for n, text in enumerate(texts)]
    entries = [f"entry {n} " * 20 for n in range(sizes[0] % 30 + 1)]
    history = history_of([messages[0], *plan(*entries), *messages[1:], *reads(10)])
    start = len(history.messages) - 2
    written = handed_over(history, start, "A summary.", ENDLESS) if has_a_summary else folded(history, start, ENDLESS)
    assert all(text.strip() in written.handover.text for text in [*texts, *entries])
    assert not any(mark in written.handover.text for mark in [prompts.SHORTENED, "Left out", "left out"])


def talk(fitted, turns, window):
    """Fits each request of a conversation, and gives the last history."""
    messages = []
    history = None
    for turn in turns:
        messages += turn
        history = fitted(messages, window, after=history)
    return history


def follows_the_instruction(model, pattern):
    """The model's summary has what matches in its prompt only if it is asked to carry that."""

    async def summarise(view, _):
        model.asked.append(view)
        text = "\n".join(message.text for message in view)
        earlier = "".join(re.findall(r"Carried: .*", text)) if prompts.EARLIER_SUMMARY_GOES in text else ""
        found = re.findall(pattern, text if prompts.DIALOGUE_GOES in text else earlier)
        return Reply(f"Carried: {' '.join(dict.fromkeys(found))}.")

    model.summarise = summarise


def test_each_decision_of_a_long_talk_is_kept_or_summarised(fitted, model):
    follows_the_instruction(model, r"D\d+\b")
    decisions = [answer(f"{lines(200)}\nWe take D{n}\n{lines(200)}") for n in range(71)]
    turns = [[decision, user(f"And part {n}?")] for n, decision in enumerate(decisions)]
    text = text_of(talk(fitted, [[user("Design it.")], *turns], 32768))
    assert model.asked
    assert set(re.findall(r"D\d+\b", text)) == {f"D{n}" for n in range(71)}


@pytest.mark.parametrize("rule", ["never run git push", "git push ist hier verboten"])
def test_a_standing_rule_survives_hundreds_of_tasks(fitted, model, rule):
    follows_the_instruction(model, rule)
    opening = [user("Hello."), answer("Hello."), user(rule)]
    tasks = [[answer(f"Task {n} is done, and its tests pass."), user(f"Do task {n + 1}.")] for n in range(300)]
    in_tens = [[message for one in tasks[at : at + 10] for message in one] for at in range(0, 300, 10)]
    assert rule in text_of(talk(fitted, [opening, *in_tens], 2048))
    assert len(model.asked) >= 3


def test_a_summary_is_told_that_the_dialogue_is_kept_only_if_it_is(fitted, model):
    fitted([*task("first", *reads(500)), user("Go."), *reads(500, 50)], is_manual=True)
    assert prompts.DIALOGUE_IS_KEPT in asked_of(model)
    fitted([user("Talk."), answer(lines(1500)), user("Go."), *reads(500, 50)], is_manual=True)
    assert prompts.DIALOGUE_GOES in asked_of(model)


def test_a_fold_that_is_enough_leaves_the_task_in_hand_whole(fitted):
    compared = reads(400, 400, 400)
    history = fitted([*task("long", *reads(700, 700, 700)), user("Compare these three files."), *compared])
    assert history.view()[-6:] == compared
    assert history.start > 0


def test_old_reasoning_goes_first(fitted, model):
    steps = thinking(reads(*[50] * 15), 1000)
    view = fitted([user("Go."), *steps], window=18_000).view()
    assert [message.text for message in view[1:]] == [step.text for step in steps]
    assert [bool(message.reasoning) for message in view if message.calls] == [False] * 14 + [True]
    assert not model.asked


def test_reasoning_that_stands_in_the_text_goes_too(fitted):
    steps = [
        replace(step, text=f"<think>{lines(400)}</think>\nI read.") if step.calls else step for step in reads(*[50] * 8)
    ]
    assert [message.text for message in fitted([user("Go."), *steps]).view() if message.calls][:-1] == ["I read."] * 7


def test_reasoning_that_the_template_leaves_out_needs_no_pieces(fitted, model):
    async def count(view):
        return size_of(replace(message, reasoning="") for message in view) // 4

    model.count = count
    tasks = [message for n in range(20) for message in task(n, *thinking(reads(50), 3000))]
    fitted([*tasks, user("Go on.")], is_manual=True)
    assert len(model.asked) == 1


def stubs_of(*steps, profile="pi"):
    history = with_old_steps_dropped(history_of([user("Go."), *steps, *reads(10)], profile), spared=0)
    return [message.text for message in history.view() if message.role == "tool"]


def test_a_long_command_that_is_dropped_is_named():
    command = "psql <<SQL\n" + "UPDATE users SET plan = 'free' WHERE id = 7;\n" * 12 + "SQL"
    [stub, _] = stubs_of(*exchange("bash", {"command": command}, "UPDATE 12"))
    assert stub.startswith("UPDATE 12")
    assert "psql <<SQL UPDATE users SET" in stub


def test_a_dropped_read_names_its_lines():
    [stub, _] = stubs_of(*exchange("read", {"path": "a.py", "offset": 1271, "limit": 292}, lines(2920)))
    assert "a.py, lines 1271-1562" in stub


def test_a_cut_says_how_many_lines_fit(fitted):
    cut = fitted([user("Go."), *exchange("read", {"path": "a.py"}, lines(6900))]).view()[-1].text
    count = int(re.search(r"About (\d+) of its lines fit", cut)[1])
    assert count >= 100
    again = [user("Go."), *exchange("read", {"path": "a.py"}, lines(count * 10))]
    assert fitted(again).view() == again


def test_how_to_recall_is_said_once():
    history = history_of([user("Go."), *reads(500, 500, 500, 10)], "pi")
    history.transcript.tool_names = ("bash",)
    assert text_of(with_old_steps_dropped(history, spared=0)).count("lcs recall") == 1
    assert text_of(with_old_steps_dropped(folded(history, 3, 4000), spared=0)).count("lcs recall") == 1


def test_a_finished_task_lists_its_actions_and_quotes_no_output():
    commit = exchange("bash", {"command": "git commit -am 'Check the index'"}, "[main 3fa8] Check the index")
    expected_error = exchange("bash", {"command": "python -c 'import app; app.get(9)'"}, "IndexError: no row 9")
    looks = [message for n in range(30) for message in exchange("bash", {"command": f"git log -{n}"}, "3fa8")]
    messages = [*task("first", *commit, *looks, *expected_error), user("Next.")]
    text = folded(history_of(messages, "pi"), len(messages) - 1, 4000).handover.text
    assert "Ran: git commit -am 'Check the index'" in text
    assert "IndexError" not in text
    assert "git log" not in text


def test_a_command_that_still_runs_is_known_many_tasks_later():
    header = "Chunk ID: a1\nWall time: 1 seconds\nProcess running with session ID 41\nOutput:\n"
    messages = task("first", *exchange("exec_command", {"cmd": "npm run dev"}, header))
    messages += [*(message for n in range(40) for message in task(n)), user("Next.")]
    text = handed_over(history_of(messages, "codex"), len(messages) - 1, "A summary.", 500).handover.text
    assert f"{prompts.RUNNING}\n- npm run dev: session ID 41" in text


@pytest.mark.parametrize(
    ("words", "start"),
    [
        ("파서가 주석을 버리는 이유를 찾아 주세요.", prompts.LIST_START),
        ("Finde heraus, warum der Parser alle Kommentare verliert, und behebe den Fehler.", prompts.LIST_START),
        ("Find out why the parser drops all comments, and fix it.", prompts.SUMMARY_START),
    ],
)
def test_a_summary_is_asked_for_in_the_users_language(fitted, model, words, start):
    async def render(view):
        return "".join(message.text for message in view)

    model.render = render
    fitted([user(words), *reads(500, 50)], is_manual=True)
    *_, instruction, started = model.asked[-1]
    assert started.text == start
    assert (prompts.SUMMARY_LANGUAGE in instruction.text) == (start == prompts.LIST_START)


def test_a_handover_for_another_conversation_leaves_out_what_any_session_sends():
    opening = user(f"<system-reminder>\n{lines(500, 'folder')}\n</system-reminder>\nFix the parser.")
    skill = exchange("skill", {"skill": "review"}, "Read the diff twice.")
    text = for_another_conversation(history_of([opening, *skill, answer("Fixed.")], "qwen-code"), "A summary.", ENDLESS)
    assert all(part in text for part in ["Fix the parser.", "Read the diff twice.", "Fixed.", "A summary."])
    assert "folder" not in text
    assert "Left out" not in text


def edit(path, old, new):
    return exchange("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}, "Successfully replaced text.")


CODE = "def total(cart):\n    prices = [item.price for item in cart]\n    return sum(prices)"


@pytest.mark.parametrize(
    ("later", "shown"),
    [
        ([], CODE),
        (edit("cart.py", "sum(prices)", "round(sum(prices), 2)"), CODE.replace("sum(prices)", "round(sum(prices), 2)")),
        (edit("other.py", "sum(prices)", "0"), CODE),
        (edit("cart.py", "    return sum(prices)\n\ndef tax(", "def tax("), None),
        (exchange("write", {"path": "cart.py", "content": "pass"}, "Successfully wrote 4 bytes"), None),
        (exchange("bash", {"command": "sed -i s/price/cost/ cart.py"}, "(no output)"), None),
    ],
    ids=["untouched", "edited within", "another file", "overlapped", "overwritten", "changed by a command"],
)
def test_text_that_the_model_wrote_stays_in_view_only_while_it_is_known_to_hold(later, shown):
    messages = [*task("first", *edit("cart.py", "pass", CODE), *later), user("Next.")]
    text = folded(history_of(messages, "pi"), len(messages) - 1, 4000).handover.text
    if shown:
        assert f"{prompts.WRITTEN.format(path='cart.py')}\n{shown}\n\n" in text
    else:
        assert "def total" not in text


def test_text_that_an_edit_in_view_has_changed_is_not_quoted():
    messages = [*task("first", *edit("cart.py", "pass", CODE)), user("Next."), *edit("cart.py", "sum(prices)", "0")]
    assert "def total" not in folded(history_of(messages, "pi"), 4, 4000).handover.text
