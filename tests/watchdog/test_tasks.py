"""What a compaction keeps of the work of a task, and of the rules that the user has set."""

from dataclasses import replace

import pytest

from lab.neutral import exchange, lines, reads, user
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.messages import Message, size_of

TESTS = "python3 -m unittest tests.test_money"
RULES = [
    "From now on, never touch legacy.py.",
    "Fass ab jetzt legacy.py nie mehr an.",
    "С этого момента никогда не трогай legacy.py.",  # noqa: RUF001
    "从现在起永远不要修改 legacy.py。",
    "今後は legacy.py を絶対に触らないでください。",
]


def answer(text):
    return Message("assistant", text)


def text_of(history):
    return "\n\n".join(message.text for message in history.view())


@pytest.mark.parametrize("may_fold", [True, False])
@pytest.mark.parametrize("command", [TESTS, "npm test", "cargo test --lib", "cd api && go test ./..."])
def test_the_model_knows_how_a_finished_task_ran_its_tests(fitted, model, command, may_fold):
    runs = [message for _ in range(4) for message in exchange("bash", {"command": command}, lines(100))]
    first = [user("Fix the rounding of the totals."), *runs, *reads(*[600] * 10), answer("It is fixed.")]
    history = fitted([*first, user("Now do the same for the taxes."), *reads(100)], 8000, "pi", may_fold=may_fold)
    assert command in history.handover.text.partition(prompts.CHECKS)[2]
    assert bool(model.asked) != may_fold
    assert all("any command that you will need again" in asked[-1].text for asked in model.asked)


@pytest.mark.parametrize("message", ["Why?", "Please explain the second function in that last file to me."])
def test_a_follow_up_finds_the_file_that_was_just_read(fitted, message):
    work = reads(*[2000] * 13)
    history = fitted([user("Look through the parser."), *work, answer("It is sound."), user(message)], 32768)
    assert work[-1] in history.view()
    assert size_of(history.view()) // 4 <= 32768 * 0.55


def test_a_task_of_a_few_words_still_folds_if_nothing_else_is_enough(fitted, model):
    talk = [replace(step, text=lines(20, "remark")) if step.calls else step for step in reads(*[20] * 90)]
    latest = reads(300, 300)
    history = fitted([user("Go."), *talk, answer("Done."), user("Next."), *latest], 6000)
    assert history.view()[-4:] == latest
    assert history.start > 0
    assert not model.asked


@pytest.mark.parametrize("brings_work", [True, False])
@pytest.mark.parametrize("rule", RULES)
def test_a_standing_rule_is_kept_in_any_language(fitted, model, rule, brings_work):
    messages = []
    for n in range(60):
        wish = f"Please look at part {n} of the importer, and tell me what you would change in it, and why. " * 3
        messages += [user(rule if n == 4 else wish), *(reads(100) if n != 4 or brings_work else [])]
        messages.append(answer(lines(150, f"answer{n}")))
    history = fitted([*messages, user("Now write the report for part 60.")], 8000)
    assert model.asked
    assert prompts.GAP in history.handover.text
    assert rule in history.handover.text


@pytest.mark.parametrize("may_fold", [True, False])
@pytest.mark.parametrize(
    "said",
    [
        "In the parser, wait for `</think>` before you emit anything.",
        'Wait for "</think>", and then emit.',
        "Wait for </think> before you emit.",
        "The tag to wait for is </think>\nThen emit.",
        "It looks like this:\n```\nthought\n</think>\n```\nThen emit.",
    ],
)
def test_an_answer_that_mentions_the_closing_tag_is_whole(fitted, said, may_fold):
    messages = [user("How do I parse it?"), answer(said), user("Then read all of the 14 files."), *reads(*[500] * 14)]
    history = fitted([*messages, answer("Done."), user("Now write it for 2 models.")], 8000, may_fold=may_fold)
    assert said in history.handover.text


@pytest.mark.parametrize("may_fold", [True, False])
def test_the_users_headings_are_set_apart_from_ours(fitted, may_fold):
    spec = f"Build it.\n\n{prompts.ANSWER}\nIt must be fast.\n\n# Rules\nNo network."
    messages = [user(spec), *reads(*[500] * 14), answer("Done."), user("Now write 2 tests for it.")]
    text = fitted(messages, 8000, may_fold=may_fold).handover.text
    assert f"{prompts.USER}\n{prompts.QUOTE.format(text=spec)}" in text
