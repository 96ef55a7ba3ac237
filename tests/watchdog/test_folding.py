"""What the user and the model said to each other outlasts a compaction."""

import pytest

from lab.neutral import exchange, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.messages import Message

FINDINGS = "\n".join(
    f"{n}. Finding {n}: the {part} is wrong." for n, part in enumerate(["lexer", "ast", "cache", "cli"], 1)
)
WINDOW = 8000


def answer(text):
    return Message("assistant", text)


def work(tokens=7000):
    return reads(*[500] * (tokens // 500))


@pytest.fixture(params=["fold", "summary"])
def handover(request, fitted, model):
    def handover(messages, **options):
        history = fitted(messages, WINDOW, may_fold=request.param == "fold", **options)
        assert bool(model.asked) == (request.param == "summary")
        return history.handover.text

    return handover


def in_order(text, *parts):
    position = 0
    for part in parts:
        assert part in text[position:]
        position = text.index(part, position) + len(part)
    return True


def test_a_list_is_there_when_the_user_refers_to_it(handover):
    messages = [user("Review it."), answer(FINDINGS), user("fix 1"), *work(), answer("Fixed."), user("now fix 3")]
    assert in_order(handover(messages), "Review it.", FINDINGS, "fix 1")


def test_a_yes_stands_under_the_plan_that_it_agrees_to(handover):
    plan = "I would first add an index, then backfill it. Shall I?"
    messages = [
        user("It is slow."),
        answer(plan),
        user("Yes, do that."),
        *work(),
        answer("Done."),
        user("Now do the next task."),
    ]
    assert in_order(handover(messages), plan, "Yes, do that.")


def test_repeated_short_answers_each_stand_under_their_question(handover):
    said = ["Keep the old API?", "yes", "Drop Python 3.9?", "no", "Add a changelog?", "yes"]
    messages = [user("Go."), *(speak(text) for speak, text in zip([answer, user] * 3, said, strict=True))]
    assert in_order(handover([*messages, *work(), answer("Done."), user("Now do the next task.")]), *said)


def test_an_old_pasted_log_is_shortened_only_beside_a_summary_and_its_questions_stay(handover, model):
    log = "\n".join(f"2026-01-01 worker {n} lost its connection and tried again after a while" for n in range(50))
    messages = [user("Hello."), answer("Hi."), user(f"Why does it fail?\n\n{log}\n\nIs it the pool?")]
    for n in range(4):
        messages += [answer(f"Answer {n}."), user(f"Question {n}.")]
    text = handover([*messages, *work(), answer("Done."), user("Now do the next task.")])
    assert in_order(text, "Why does it fail?", "lines are left out" if model.asked else log, "Is it the pool?")
    assert ("worker 25 " in text) == (not model.asked)


def test_a_message_with_our_headings_is_whole_when_the_agent_echoes_the_handover(fitted):
    spec = "Build it.\n\n# Summary\nIt must be fast.\n\n# Rules\nNo network."
    first = fitted([user(spec), *work()], WINDOW, may_fold=False).handover.text
    again = fitted([user("What did we do so far?"), answer(first), user("Go on."), *work()], WINDOW, may_fold=False)
    assert spec in again.handover.text


def test_the_dumps_of_a_users_commands_give_way_to_their_specification(handover):
    spec = "The tool must keep every record in its order, and name each one that it skips. " * 23
    dump = f"Ran `head -45 a.py`\n```\n{lines(450, 'code')}\n```"
    text = handover(
        [user(spec), answer("I see."), *[user(dump)] * 4, *work(), answer("Done."), user("Now do the next task.")],
        profile="pi",
    )
    assert spec.strip() in text
    assert "code 20 " not in text


def test_open_tasks_outlast_sixty_commands(fitted):
    messages = [user("Go.")]
    for n, subject in enumerate(["Parse it", "Check it", "Ship it"], 1):
        messages += exchange("TaskCreate", {"subject": subject}, f"Task #{n} created successfully: {subject}")
    for n, state in [(1, "completed"), (2, "in_progress")]:
        messages += exchange("TaskUpdate", {"taskId": str(n), "status": state}, f"Updated task #{n} status")
    for n in range(60):
        messages += exchange("Bash", {"command": f"make part{n}"}, lines(100))
    text = fitted(messages, WINDOW, "Claude Code", may_fold=False).handover.text
    assert in_order(text, prompts.PLAN, "Check it", "Ship it")


def test_sixty_writes_in_16k_need_no_summary_and_hold_no_text_of_ours(fitted, model):
    messages, history = [user("Write the modules.")], None
    for n in range(60):
        content = lines(12000 if n == 0 else 500)
        messages += exchange("write", {"path": f"m{n}.py", "content": content}, f"Successfully wrote to m{n}.py")
        history = fitted(messages, 16384, "pi", after=history)
    assert model.asked == []
    replies = [message for message in history.view() if message.calls]
    assert replies[0].calls[0].parsed()["path"] == "m0.py"
    contents = [reply.calls[0].parsed()["content"] for reply in replies]
    assert all(set(content.split("\n")) <= set(lines(12000).split("\n")) for content in contents)
    assert len(contents[0]) < len(contents[-1]) == len(lines(500))
    assert not any(reply.text for reply in replies)


def test_a_fold_leaves_the_head_of_the_handover_as_it_was(fitted, model):
    messages, history, heads = [], None, []
    for n in range(14):
        messages += [user(f"Task {n}."), *work(2500), answer(f"Answer {n}.")]
        history = fitted([*messages, user(f"Task {n + 1}.")], WINDOW, after=history, pins=(f"Pin {n}",))
        if history.handover:
            assert all(map(history.handover.text.startswith, heads))
            heads.append(history.handover.text[: history.handover.head])
    assert len(set(heads)) >= 3
    assert model.asked == []


def test_an_image_that_is_left_out_is_named(handover):
    picture = Message("user", "What is wrong here?", media=({"type": "image_url"},))
    assert prompts.ATTACHMENT in handover(
        [picture, *work(), answer("The margin."), user("Now fix that margin, please.")]
    )
