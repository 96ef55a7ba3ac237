"""Asks for a summary so that the request extends the cached prompt, and judges the reply."""

import re
from itertools import islice
from typing import NamedTuple

from .. import prompts
from ..bytes_per_token import MOST_BYTES_PER_TOKEN
from ..history.cuts import SHORTEST_TEXT, shortened
from ..history.history import History
from ..messages import Message, first_bytes, memoised, shared_length, split_off_the_thought
from ..model import Model, Reply
from ..prompts import SUMMARY_START, UNREAD_RESULT, YOUR_ANSWER_WAS
from ..window import Window

SMALLEST_SUMMARY = 256
LONGEST_PREAMBLE = 200
MOST_SENTENCES = 15
TOKENS_PER_SENTENCE = 64  # ample, since a summary that runs over its limit is lost
_ENGLISH = frozenset(["the", "and", "this", "that", "with", "it", "you", "what", "please", "not", "on", "now", "of"])

_WRAPPED = re.compile(r"(?:<summary>|```(?:markdown|md|text)\n)(.*)(?:</summary>|```)", re.DOTALL)
_START_OF_A_BLOCK = re.compile(
    r"^[ \t]*(?:<\S|```|\[?\s*\{|\[\w+[\](])|<[^\s<>]+>\s*(?:[<{\[]|\w+\s*[\n<{(:])|\]\w*[\[{]", re.MULTILINE
)
_NO_SUMMARY = re.compile(
    r"\W*\Z|\W*(?:ok(?:ay)?|sure|yes|no|(?:all )?done|understood|got it|none|n/a)\W*\Z"
    r"|(?:\w+[,.!] )?(?:(?:I'm|I am) (?:sorry|unable|not able)|sorry\b|I (?:can't|cannot|won't|apologi[sz]e)|as an AI"
    r"|let me|I'll|I will|what would you like|how can I help)",
    re.IGNORECASE,
)


class NoSummary(Exception):
    """The model's failure to give a usable summary. The message tells the user why."""


class Instruction(NamedTuple):
    """The request for a summary."""

    text: str
    start: str
    """The text to prefill the reply with, where the server allows that."""


def instruction(history: History, window: Window, focus: str, *, keeps_the_dialogue: bool) -> Instruction:
    """Return the request for a summary. It says what is kept anyway, and so what the summary has to carry."""
    most = MOST_SENTENCES if keeps_the_dialogue else 2 * MOST_SENTENCES
    sentences = [
        prompts.SUMMARY_REQUEST,
        prompts.DIALOGUE_IS_KEPT if keeps_the_dialogue else prompts.DIALOGUE_GOES,
        prompts.EARLIER_SUMMARY_GOES if history.summary else "",
        prompts.SUMMARY_CONTENT.format(sentences=min(window.summary // TOKENS_PER_SENTENCE, most)),
        prompts.SUMMARY_FOCUS.format(focus=first_bytes(focus, window.summary)) if focus else "",
    ]
    is_english = memoised(history.memo, (_is_in_english, history.origin), lambda: _is_in_english(history))
    if not is_english:
        sentences.append(prompts.SUMMARY_LANGUAGE)
    return Instruction(" ".join(filter(None, sentences)), prompts.SUMMARY_START if is_english else prompts.LIST_START)


def _is_in_english(history: History) -> bool:
    """Guess from the user's latest sentences. A few words without an accent, such as "Go on", count as English."""
    transcript = history.transcript
    newest_first = (transcript.text_of("words", at) for at in reversed(range(history.origin, len(transcript))))
    latest = " ".join(text[:300] for text in islice(filter(None, newest_first), 5))
    words = re.findall(r"[^\W\d_]+", latest.lower())
    foreign_letters = sum(not letter.isascii() for word in words for letter in word)
    if foreign_letters > len(words) / 10:
        return False
    return len(words) < 8 or not _ENGLISH.isdisjoint(words)


async def summarise(seen: list[Message], asked: Instruction, window: Window, model: Model) -> str:
    """Have the model summarise these messages. They are shortened only if the request would not fit otherwise."""
    largest = max(message.size for message in seen)
    max_bytes = largest
    while max_bytes >= SHORTEST_TEXT or max_bytes == largest:
        request = await _request([shortened(message, max_bytes) for message in seen], asked.text, model)
        request = await _with_the_reply_started(request, asked.start, model)
        room = window.tokens - await model.count(request)
        if room >= SMALLEST_SUMMARY:
            may_think = request[-1].role != "assistant"
            reply = await model.summarise(request, min(room, window.summary * (4 if may_think else 2)))
            return first_bytes(usable_text(reply), window.summary * MOST_BYTES_PER_TOKEN)
        max_bytes = min(max_bytes // 2, window.tokens)
    raise NoSummary("the turns to summarise do not fit the window")


def usable_text(reply: Reply) -> str:
    """Return the summary in the reply, or raise NoSummary if there is none."""
    text = split_off_the_thought(reply.text).said.strip().removeprefix(SUMMARY_START).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1].strip()
    if reply.error:
        raise NoSummary(reply.error)
    if reply.calls or _is_a_written_call(text):
        raise NoSummary("the model called a tool instead")
    if reply.stopped_short:
        raise NoSummary("the model did not finish it within the output limit")
    if not text or text.startswith("<think>"):
        raise NoSummary("the model gave no text")
    if len(text) < LONGEST_PREAMBLE and _NO_SUMMARY.match(text.replace("\u2019", "'")):
        raise NoSummary("the model answered with something else")
    return text


def _is_a_written_call(text: str) -> bool:
    """Return whether the text ends as a block of markup, code or JSON that begins near its start.

    A summary may mention markup, but does not consist of it. That holds whichever syntax a model has for its calls.
    """
    block = _START_OF_A_BLOCK.search(text)
    return block is not None and block.start() < LONGEST_PREAMBLE and text.endswith((">", "}", "]", "```"))


def request_to_count(seen: list[Message], asked: str) -> list[Message]:
    """Return a summary request that can be counted. Every template accepts the form that ends in a result."""
    return _as_result(seen, asked) or _as_user_turn(seen, asked)


def _as_user_turn(seen: list[Message], asked: str) -> list[Message]:
    return [*seen, *_unread_results(seen[-1]), Message("user", asked)]


def _as_result(seen: list[Message], asked: str) -> list[Message] | None:
    """Return the request with the instruction inside a tool's result, or None if no result can hold it."""
    *before, last = seen
    if last.calls:
        *results, final = _unread_results(last)
        return [*seen, *results, final.with_text(f"{UNREAD_RESULT}\n\n{asked}")]
    if last.role == "tool":
        return [*before, last.with_text(f"{last.text}\n\n{asked}")]
    if last.role == "assistant" and before and before[-1].role == "tool":
        return [*before[:-1], before[-1].with_text(f"{before[-1].text}\n\n{YOUR_ANSWER_WAS}\n{last.text}\n\n{asked}")]
    return None


def _unread_results(reply: Message) -> list[Message]:
    return [Message("tool", UNREAD_RESULT, call_id=call.id) for call in reply.calls]


async def _with_the_reply_started(request: list[Message], start: str, model: Model) -> list[Message]:
    """Prefill the reply if the server allows it. The model then cannot open with thinking, a preamble or a call."""
    started = [*request, Message("assistant", start)]
    return started if (await model.render(started) or "").endswith(start) else request


async def _request(seen: list[Message], asked: str, model: Model) -> list[Message]:
    """Return the form of the request that keeps more of the cache.

    A user turn is obeyed best, but it makes some templates drop earlier reasoning, and the cache with it.
    """
    turn = _as_user_turn(seen, asked)
    result = _as_result(seen, asked)
    if result is None:
        return turn
    last_prompt = seen[:-1] if seen[-1].role == "assistant" else seen
    cached = await model.render(model.last_read or last_prompt)
    with_turn = await model.render(turn)
    with_result = await model.render(result)
    if with_turn is None and with_result is not None:
        return result  # the template refuses a user turn there
    if cached is None or with_turn is None or with_result is None:
        return result if seen[-1].calls or any(message.reasoning for message in seen) else turn
    return turn if shared_length(cached, with_turn) >= shared_length(cached, with_result) else result
