"""Asking for a summary so that the request extends the cached prompt, and judging the reply."""

import re
from collections.abc import Sequence

from .messages import Message, first_bytes, shared_length
from .model import Model, Reply
from .window import Window

PLACEHOLDER = "[not shown]"
_THINKING = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_CALL_MARKUP = re.compile(
    r"<[|\uff5c]?tool[_\u2581]calls?|<function[=_ ]|<invoke |\[TOOL_CALLS\]|<\|python_tag\|>|to=functions\."
    r'|\A(?:```\w*\s*)?\[?\s*\{\s*"(?:name|tool|tool_calls|function)"\s*:'
)


def instruction(window: Window) -> str:
    return (
        f"Stop; call no tools. Write a summary of the work so far, to continue from, in under {window.summary // 2} "
        "words: goal, constraints, decisions, state, next step."
    )


def as_user_turn(seen: list[Message], text: str) -> list[Message]:
    if seen[-1].role == "user":
        return [*seen[:-1], seen[-1].with_text(f"{seen[-1].text}\n\n{text}")]
    return [*seen, *_placeholders(seen[-1]), Message("user", text)]


def _as_result(seen: list[Message], text: str) -> list[Message] | None:
    *before, last = seen
    if last.calls:
        *results, final = _placeholders(last)
        return [*seen, *results, final.with_text(f"{PLACEHOLDER}\n\n{text}")]
    if last.role == "tool":
        return [*before, last.with_text(f"{last.text}\n\n{text}")]
    if last.role == "assistant" and before and before[-1].role == "tool":
        return [*before[:-1], before[-1].with_text(f"{before[-1].text}\n\n[You answered:]\n{last.text}\n\n{text}")]
    return None


def _placeholders(message: Message) -> list[Message]:
    return [Message("tool", PLACEHOLDER, call_id=call.id) for call in message.calls]


async def summary_request(seen: list[Message], window: Window, model: Model) -> list[Message]:
    """A user turn is obeyed best, but makes some templates drop earlier reasoning, and the cache with it."""
    turn, result = as_user_turn(seen, instruction(window)), _as_result(seen, instruction(window))
    if result is None:
        return turn
    last_prompt = seen[:-1] if seen[-1].role == "assistant" else seen
    cached, with_turn, with_result = [await model.render(view) for view in (last_prompt, turn, result)]
    if cached is None or with_turn is None or with_result is None:
        return result if seen[-1].calls or any(message.reasoning for message in seen) else turn
    return turn if shared_length(cached, with_turn) >= shared_length(cached, with_result) else result


def summary_text(reply: Reply) -> str:
    return _THINKING.sub("", reply.text).strip()


def flaw(reply: Reply) -> str | None:
    """Why the reply cannot serve as a summary."""
    if reply.error:
        return reply.error
    if reply.call_id is not None or _CALL_MARKUP.search(summary_text(reply)):
        return "the model called a tool instead"
    return None if summary_text(reply) else "the model gave no text"


def digest_of_calls(previous: str, messages: Sequence[Message], window: Window) -> str:
    """The stand-in for a summary: the previous one, and as many of the newest calls as its budget allows."""
    previous = first_bytes(previous, window.summary * 4)
    room = max(window.summary * 3 - len(previous), window.summary)
    calls = [f"- {call.name} {first_bytes(call.arguments, 120)}" for message in messages for call in message.calls]
    newest = [line for line in reversed(calls) if (room := room - len(line) - 1) >= 0]
    heading = f"No summary could be written for the latest turns. They made {len(calls)} tool calls, ending with:"
    return "\n".join([previous, heading, *reversed(newest)]).strip()
