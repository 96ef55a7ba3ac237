"""Finds out which of the model's earlier reasoning the chat template prints."""

from dataclasses import dataclass

from ...dialects.values import Json
from ...watchdog.messages import Message, byte_length, split_off_the_thought
from ..memory import Memory
from ..turn import Attempt

_THOUGHT = "A thought to look for."
_QUESTION = {"role": "user", "content": "."}
_ANSWER = {"role": "assistant", "content": ".", "reasoning_content": _THOUGHT}
_CALL = {"id": "123456789", "type": "function", "function": {"name": "probe", "arguments": "{}"}}
_RESULT = {"role": "tool", "tool_call_id": _CALL["id"], "content": "."}


@dataclass(frozen=True)
class PrintedReasoning:
    """The reasoning that a template is known to print. Nothing is known of a server that cannot show its prompt."""

    since_the_last_message: bool = False
    before_it: bool = False
    tried_with: tuple[str | None, str] | None = None
    """The model and the thinking options."""


def reasoning_size(message: Message) -> int:
    """Return the bytes of a reply's reasoning, whether that is in a field of its own or in the text."""
    if message.role != "assistant":
        return 0
    return byte_length(message.reasoning) + byte_length(split_off_the_thought(message.text).thought)


async def learn_what_is_printed(memory: Memory, attempt: Attempt) -> None:
    """Put `PrintedReasoning` into the memory. The template is tried once for each model and set of options."""
    prompt = attempt.draft.prompt
    known = memory.get(PrintedReasoning)
    if not known or known.tried_with != (prompt.model, prompt.options):
        known = PrintedReasoning(
            since_the_last_message=await _prints(attempt, [_QUESTION, _ANSWER | {"tool_calls": [_CALL]}, _RESULT]),
            before_it=await _prints(attempt, [_QUESTION, _ANSWER, _QUESTION]),
            tried_with=(prompt.model, prompt.options),
        )
        memory.put(known)


async def _prints(attempt: Attempt, messages: list[Json]) -> bool:
    return _THOUGHT in (await attempt.server.render(attempt.draft.as_chat([]) | {"messages": messages}) or "")
