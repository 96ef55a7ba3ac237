"""Shares a context's tokens out among its parts, by their bytes."""

import functools
import heapq
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...dialects.tools import weigh
from ...store.records import Contents, Item, OfferedTool
from ...text import excerpt
from ...watchdog.bytes_per_token import TYPICAL_BYTES_PER_TOKEN
from ...watchdog.history.history import History
from ...watchdog.history.steps import call_of_output
from ...watchdog.messages import Message, Prompt, byte_length, size_of
from ...watchdog.opening.shrink import ToolForms
from ...watchdog.transcript.calls import label
from ..counting import MEDIA_TOKENS
from ..turn import Attempt
from .reasoning import PrintedReasoning, reasoning_size

MOST_ITEMS = 8
LONGEST_LABEL = 50
LONGEST_TOOL_NAME = 128
"""The longest that MCP allows."""
_EDITED = {
    "description": "(with the tool's description)",
    "alarm": "(with a loop alarm)",
    "hint": "(with a hint)",
    "clock": "(with the time)",
    "reasoning": "(with less reasoning)",
    "drop": "(dropped)",
    "cut": "(cut)",
    "shorten": "(cut)",
    "recall": "(with recalled text)",
}


class Share(NamedTuple):
    size: int
    part: str
    at: int = -1
    """The index of its message, if it has one."""
    name: str = ""


class ReplyTokens(NamedTuple):
    reasoning: int = 0
    text_and_calls: int = 0

    @classmethod
    def of(cls, reply: Message | None, tokens: int) -> "ReplyTokens":
        reasoning = tokens * reasoning_size(reply) // max(reply.size, 1) if reply else 0
        return cls(reasoning, tokens - reasoning)


def contents_of(attempt: Attempt, prompt_tokens: int, reply: ReplyTokens, printed: PrintedReasoning | None) -> Contents:
    history = attempt.history
    tools = offered_tools(attempt)
    keeps_old_reasoning = printed is not None and printed.before_it
    shares = list(_shares(attempt.draft.prompt, tools, history, keeps_old_reasoning=keeps_old_reasoning))
    sizes: Counter[str] = Counter()
    for share in shares:
        sizes[share.part] += share.size
    tokens_per_byte = prompt_tokens / max(sizes.total(), 1)
    parts = {part: int(size * tokens_per_byte) for part, size in sizes.items()}
    parts[sizes.most_common(1)[0][0]] += prompt_tokens - sum(parts.values())  # what rounding left over
    parts["reply"] = parts.get("reply", 0) + reply.text_and_calls
    if reply.reasoning:
        parts["reasoning"] = parts.get("reasoning", 0) + reply.reasoning

    named = heapq.nlargest(MOST_ITEMS, (share for share in shares if share.name or share.at >= 0))
    largest = [Item(share.part, _label(share, history), int(share.size * tokens_per_byte)) for share in named]
    in_view = [edits[-1] for at, edits in sorted(history.edits.items()) if at >= history.start]
    dropped = [(edit.anchor, *edit.place) for edit in in_view if edit.kind == "drop" and not edit.arguments]
    return Contents(parts, largest, dropped, tools, _called(tools, history))


def tokens_kept_out(prompt: Prompt, history: History, prompt_tokens: int, tools: tuple[OfferedTool, ...]) -> int:
    """Estimate how many more tokens the agent's own request has. What the user has cleared is not our doing."""
    forwarded = _bytes_read(history.view())
    hidden = _bytes_read(history.messages[history.origin :]) - forwarded + sum(tool.saved for tool in tools)
    return max(prompt_tokens * hidden // (prompt.opening_size + forwarded), 0)


def _bytes_read(messages: list[Message]) -> int:
    """Return their size without the reasoning from before the user's last message, which most templates drop."""
    latest = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
    return size_of(messages) - sum(byte_length(message.reasoning) for message in messages[:latest])


def _called(tools: tuple[OfferedTool, ...], history: History) -> frozenset[str]:
    """Return the names of the tools that were called, even if a compaction has hidden the call."""
    transcript = history.transcript
    names = {call.name for at in transcript.replies for call in transcript.messages[at].calls}
    return frozenset(map(_stored_name, names)).intersection(tool.name for tool in tools)


def _shares(
    prompt: Prompt, tools: tuple[OfferedTool, ...], history: History, *, keeps_old_reasoning: bool
) -> Iterator[Share]:
    transcript = history.transcript
    yield Share(byte_length(prompt.system), "system")
    yield from (Share(tool.size, "tools", name=tool.name) for tool in tools if not tool.is_dropped)
    if history.handover and history.handover.text:
        yield Share(byte_length(history.handover.text), "handover")
    latest = transcript.latest_words() or 0
    for at in filter(history.is_in_view, range(history.start, len(transcript))):
        shown = history.shown(at)
        parts = transcript.parts(at)
        size = shown.size + int(len(shown.media) * MEDIA_TOKENS * TYPICAL_BYTES_PER_TOKEN)
        reasoning = reasoning_size(shown)
        size -= reasoning
        if reasoning and (at >= latest or keeps_old_reasoning):  # most templates drop it at the user's next message
            yield Share(reasoning, "reasoning", at)
        for part in parts[1:] if at not in history.edits else []:
            size -= byte_length(part.text)
            yield Share(byte_length(part.text), part.kind, at)
        yield Share(max(size, 0), transcript.kind(at), at)


def _label(share: Share, history: History) -> str:
    if share.name:
        return excerpt(share.name, LONGEST_LABEL)
    transcript = history.transcript
    message = history.messages[share.at]
    call = call_of_output(transcript, share.at)
    if message.calls:
        call = max(message.calls, key=lambda made: len(made.arguments))
    own_kind = "reply" if share.part == "reasoning" else share.part
    own_text = next((part.text for part in transcript.parts(share.at) if part.kind == own_kind), "")
    name = excerpt(label(call, transcript.profile) if call else own_text, LONGEST_LABEL)
    edits = history.edits.get(share.at)
    return f"{name} {_EDITED[edits[-1].kind]}" if edits else name


def offered_tools(attempt: Attempt) -> tuple[OfferedTool, ...]:
    """Return the request's tools, each with its size as the model reads it and what shrinking saved."""
    draft = attempt.draft
    only_functions = draft.dialect.has_other_tool_types and attempt.server.traits.takes_only_functions
    return _tools_in(draft.prompt.tools, attempt.turn.draft.prompt.tools, draft.tool_forms, only_functions)


@functools.lru_cache(maxsize=8)
def _tools_in(forwarded: str, whole: str, forms: ToolForms, only_functions: bool) -> tuple[OfferedTool, ...]:
    form_of = {one.name: one.form for one in forms}
    return tuple(
        OfferedTool(
            name=_stored_name(original.name),
            namespace=tool.namespace and _stored_name(tool.namespace),
            size=0 if only_functions and not tool.is_a_function else tool.size,
            saved=original.size - tool.size,
            form=None if tool.namespace else form_of.get(original.name),
            is_dropped=only_functions and not tool.is_a_function,
        )
        for tool, original in zip(weigh(forwarded), weigh(whole), strict=True)
    )


def _stored_name(name: str) -> str:
    return excerpt(name, LONGEST_TOOL_NAME)
