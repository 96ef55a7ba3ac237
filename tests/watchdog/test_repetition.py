"""Which streams are runaways, and how much of them is kept."""

import json
import random

import pytest

from littlecoder_status.watchdog.reply.repetition import RepetitionDetector, Stream

SENTENCE = "Wait, let me check the parser once more. "
INTRODUCTION = "The test fails on an empty file.\nI have read the code.\n"


def words(count, seed=1):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(count))


def numbered(shape, count):
    return "".join(shape.replace("@", str(number)) for number in range(1, count + 1))


def sent(stream, text):
    return "write" + json.dumps({"path": "a.txt", "content": text}) if stream is Stream.CALLS else text


def fed(stream, text, **options):
    detector = RepetitionDetector(stream, **options)
    detector.feed(text)
    return detector


def stopped_at(stream, text, size=4, **options):
    detector = RepetitionDetector(stream, **options)
    return next((at + size for at in range(0, len(text), size) if detector.feed(text[at : at + size])), None)


TABLE = "| id | name | state | note |\n|---|---|---|---|\n" + numbered("| @ | widget | in stock | none so far |\n", 90)
TESTS = numbered(
    'def test_case_@(client):\n    """The server has this item."""\n    response = client.get("/items")\n'
    '    assert response.status_code == 200\n    assert response.json()["state"] == "ready"\n\n\n',
    80,
)
CODE = "".join(f"def {words(1, n)}(items):\n    return find(items, '{words(6, -n)}')\n" for n in range(1, 60))
SOUND = {
    "table": TABLE,
    "csv": numbered("@,Blue widget of the usual size,4.50,in stock\n", 90),
    "json rows": json.dumps([{"id": n, "name": "widget", "state": "in stock"} for n in range(90)], indent=2),
    "board": ("0 " * 19 + "\n") * 19,
    "two boards": ("Board:\n" + ("0 " * 19 + "\n") * 19) * 2,
    "board in code": "board = [\n" + f"    {[0] * 19},\n" * 19 + "]\n",
    "board in json": json.dumps([[0] * 19] * 19, indent=4),
    "tests": TESTS,
    "three drafts": f"Let me try again.\n```\n{CODE}```\n" * 3,
    "three drafts of like tests": f"Once more:\n{TESTS[:5000]}\n" * 3,
    "measurements": "".join(f"{random.Random(n).random():.4f}, " for n in range(4000)),
}
LOOPS = {
    "sentence": SENTENCE * 500,
    "one word": "or " * 5000,
    "numbered": numbered("@. Check that the parser reads the file.\n", 500),
    "steps": numbered("In step @, I will look at the parser again. ", 500),
    "paragraph": (words(180) + ".\n\n") * 20,
    "varying": "".join(random.Random(n).choice([SENTENCE, "No, that is not it. ", "Hmm. "]) * 2 for n in range(900)),
    "chinese": "让我再检查一下这个函数是否正确。" * 500,
    "russian": "Подождите, я проверю эту функцию ещё раз. " * 500,
    "counting": numbered("@, ", 5000),
    "endless tests": numbered("def test_@():\n    assert parse(@)\n", 1000),
    "newlines": "\n" * 5000,
    "marks": "!" * 20_000,
    "spaces": " " * 20_000,
    "lone surrogates": "\ud83d is half of it. " * 500,
}


@pytest.mark.parametrize("stream", Stream)
@pytest.mark.parametrize("name", SOUND)
def test_what_repeats_for_a_reason_passes(name, stream):
    assert stopped_at(stream, sent(stream, SOUND[name])) is None


@pytest.mark.parametrize("stream", Stream)
@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_stopped_and_what_came_before_is_kept(name, stream):
    text = sent(stream, INTRODUCTION + LOOPS[name])
    detector = fed(stream, text)
    assert detector.feed("Now something new.")
    assert detector.is_repeating()
    assert text.index("code.") < detector.sound_length() < 2000


def test_one_sentence_is_stopped_soonest_in_reasoning_and_latest_in_a_call():
    reasoning, text, call = (stopped_at(stream, sent(stream, SENTENCE * 500)) for stream in Stream)
    assert reasoning < text < 3500
    assert text < call < 5000


def test_the_same_call_hundreds_of_times_is_a_runaway():
    assert stopped_at(Stream.CALLS, 'read{"path": "src/parser.py"}' * 200)


def test_calls_that_differ_pass():
    assert not stopped_at(Stream.CALLS, numbered('read{"path": "src/part_@.py"}', 100))


def test_the_last_try_is_more_patient_except_in_reasoning():
    for stream in Stream:
        first, last = (stopped_at(stream, SENTENCE * 900, patient=patient) for patient in (False, True))
        assert last == first if stream is Stream.REASONING else 2 * first < last <= 3 * first


@pytest.mark.parametrize("stream", Stream)
@pytest.mark.parametrize("name", ["sentence", "numbered", "chinese", "marks"])
def test_the_verdict_does_not_depend_on_the_deltas(name, stream):
    text = sent(stream, INTRODUCTION + LOOPS[name])
    stop = stopped_at(stream, text, size=1)
    assert not RepetitionDetector(stream).feed(text[: stop - 1])
    assert RepetitionDetector(stream).feed(text[:stop])
    assert stop <= stopped_at(stream, text, size=7) < stop + 7


@pytest.mark.parametrize("before", ["", INTRODUCTION, TABLE])
@pytest.mark.parametrize(
    "one_round", [SENTENCE, "No. ", "让我再检查一下。", "First this.\nThen that.\n", words(180) + ".\n"]
)
def test_the_first_round_is_kept(before, one_round):
    text = before + one_round * 1000
    assert text[: fed(Stream.TEXT, text).sound_length()] == before + one_round


def test_something_is_kept_of_a_loop_without_sentences():
    assert 0 < fed(Stream.TEXT, "or " * 5000).sound_length() < 400


def test_all_is_kept_where_nothing_repeats():
    assert fed(Stream.TEXT, TABLE).sound_length() == len(TABLE)
    assert RepetitionDetector(Stream.TEXT).sound_length() == 0


@pytest.mark.parametrize("stream", Stream)
def test_a_short_loop_counts_once_the_reply_is_cut_off(stream):
    detector = RepetitionDetector(stream)
    assert not detector.feed(sent(stream, INTRODUCTION + SENTENCE * 25))
    assert detector.is_repeating()
    assert detector.sound_length() == len(sent(stream, INTRODUCTION + SENTENCE).removesuffix('"}'))


@pytest.mark.parametrize("stream", Stream)
@pytest.mark.parametrize("name", SOUND)
def test_sound_writing_that_is_cut_off_is_not_repeating(name, stream):
    text = sent(stream, SOUND[name])
    assert not fed(stream, text[: len(text) * 9 // 10]).is_repeating()
