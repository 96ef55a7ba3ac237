"""When a summary is asked for, and what its request tells the model."""

import re
from dataclasses import replace

import pytest

from lab.neutral import exchange, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.ladder.summary import NoSummary, request_to_count, usable_text
from littlecoder_status.watchdog.messages import Message
from littlecoder_status.watchdog.model import Reply


def answer(text):
    return Message("assistant", text)


def task(name, *steps):
    return [user(f"Do the {name} task."), *steps, answer(f"The {name} task is done.")]


def text_of(history):
    return "\n\n".join(message.text for message in history.view())


def asked_of(model):
    return model.asked[-1][-1].text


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


def test_a_summary_is_told_that_unread_results_will_follow(fitted, model):
    [reply, _] = exchange("read", {}, "")
    reply = replace(reply, calls=tuple(reply.calls[0]._replace(id=f"unread{n}") for n in range(3)))
    results = [Message("tool", f"Result {n}.", call_id=f"unread{n}") for n in range(3)]
    history = fitted([user("Go."), *reads(1000), reply, *results], is_manual=True)
    assert sum(prompts.UNREAD_RESULT in message.text for message in model.asked[-1]) == 3
    assert "You get its result after your summary" in prompts.UNREAD_RESULT
    assert history.view()[-3:] == results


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


def test_a_request_for_a_summary_after_an_answer_goes_into_the_last_result():
    seen = [user("Go."), *exchange("read", {"path": "a.py"}, "The file."), Message("assistant", "It is fine.")]
    *before, last = request_to_count(seen, "Summarise.")
    assert before == seen[:2]
    assert last.role == "tool"
    assert all(text in last.text for text in ("The file.", "It is fine.", "Summarise."))


def test_a_history_far_over_the_window_is_summarised_in_batches_that_hold_all_of_it(fitted, model):
    messages = [user("Go."), *reads(*[1000] * 9, 10)]
    fitted(messages, may_fold=False)
    summarised = "\n".join(message.text for request in model.asked for message in request)
    assert len(model.asked) > 1
    assert all(result.text in summarised for result in messages[2:-2:2])


def test_no_summary_is_written_where_it_would_free_next_to_nothing(fitted, model):
    messages = [user(lines(3100)), Message("assistant", "I see."), user(lines(100))]
    fitted([*messages, *reads(10)], may_fold=False)
    assert model.asked == []


@pytest.mark.parametrize(
    "call",
    [
        '<tool_call>\n{"name": "read", "arguments": {"path": "a.py"}}\n</tool_call>',
        '[TOOL_CALLS]read[ARGS]{"path": "a.py"}',
        '<|tool_call>call:read{path:"a.py"}<tool_call|>',
        '<|tool_call_start|>[read(path="a.py")]<|tool_call_end|>',
        'I will read it. <acme:call>{"read": "a.py"}</acme:call>',
        '[read(path="a.py")]',
        "```tool_code\nread('a.py')\n```",
    ],
)
def test_a_call_in_any_syntax_is_no_summary(call):
    with pytest.raises(NoSummary, match="called a tool"):
        usable_text(Reply(call))


@pytest.mark.parametrize("wrapper", ["<summary>\n{}\n</summary>", "```markdown\n{}\n```"])
def test_a_summary_in_a_wrapper_is_no_call(wrapper):
    assert usable_text(Reply(wrapper.format("The parser is written."))) == "The parser is written."
