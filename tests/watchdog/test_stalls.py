"""What counts as a stalled reply, and which remedies follow one another."""

import pytest

from littlecoder_status.watchdog.messages import Prompt
from littlecoder_status.watchdog.model import Reply
from littlecoder_status.watchdog.reply.problems import Finding, Prefix, Problem, stall_in
from littlecoder_status.watchdog.reply.remedies import rescue_for

PROMPT = Prompt([], tool_names=("read", "bash"), tool_parameters=({"path"}, {"command"}), may_call=True)


def stall(text="", reasoning=""):
    return stall_in(Reply(text, reasoning, stopped_by_itself=True), PROMPT)


@pytest.mark.parametrize(
    "call",
    [
        '<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>',
        "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
        '[TOOL_CALLS]read[ARGS]{"path": "a"}',
        '<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>',
        '<invoke name="bash">\n<parameter name="command">ls</parameter>\n</invoke>',
        '[read(path="a")]',
        '{"name": "bash", "parameters": {"command": "ls"}}',
    ],
)
def test_a_call_in_any_syntax_is_cut_off(call):
    assert stall(f"I will look at it.\n{call}") == (Problem.CALL_IN_TEXT, Prefix("", "I will look at it.\n"))
    assert stall(reasoning=f"Ich sehe nach. {call}") == (Problem.ONLY_REASONING, Prefix("Ich sehe nach. "))


@pytest.mark.parametrize(
    "text",
    [
        'A call looks like this:\n```json\n{"name": "read", "arguments": {"path": "a"}}\n```',
        'Use `{"name": "read", "arguments": {"path": "a"}}` there. See [1]',
        "I changed [read] so that it takes a path. [done]",
        "<p>You can read the path here.</p>",
        'It now calls file.read(path="a") for each of [a, b]',
        "Note: it works.",
    ],
)
def test_an_answer_that_speaks_of_a_tool_is_an_answer(text):
    assert stall(text) is None


@pytest.mark.parametrize("text", ["Next:", "**Next:**\n", "\u63a5\u4e0b\u6765\uff1a"])
def test_a_colon_at_the_end_is_a_stall(text):
    assert stall(text).problem is Problem.BROKE_OFF


@pytest.mark.parametrize("text", ["<think>So.</think>\n", "So.</think>", "<think>So."])
def test_reasoning_that_the_server_left_in_the_text_is_no_answer(text):
    assert stall(text).problem is Problem.ONLY_REASONING


@pytest.mark.parametrize(
    ("problems", "can_continue", "remedies"),
    [
        ("REASONING_REPEATS " * 3, True, "CONTINUE ASK_AGAIN GIVE_UP"),
        ("TEXT_REPEATS " * 2, False, "ASK_AGAIN GIVE_UP"),
        ("CALL_REPEATS " * 2, True, "ASK_AGAIN GIVE_UP"),
        ("ONLY_REASONING " * 3, True, "CONTINUE ASK_AGAIN GIVE_UP"),
        ("REASONING_REPEATS TEXT_REPEATS ONLY_REASONING", True, "CONTINUE ASK_AGAIN CONTINUE"),
        ("OUT_OF_ROOM ONLY_REASONING OUT_OF_ROOM", True, "CONTINUE CONTINUE GIVE_UP"),
        ("BROKE_OFF BROKE_OFF", True, "CONTINUE"),
    ],
)
def test_the_cheapest_remedy_comes_first_and_each_once(problems, can_continue, remedies):
    rescues = []
    for name in problems.split():
        rescue = rescue_for(Finding(Problem[name], Prefix("So.")), rescues, can_continue=can_continue)
        rescues += [rescue] if rescue else []
    assert " ".join(rescue.remedy.name for rescue in rescues) == remedies
