"""Shares a context's tokens out among its parts, by their bytes."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..probes.tokenizer import BYTES_PER_TOKEN
from ..store.records import Contents, Item, OfferedTool
from ..text import excerpt
from ..watchdog.history.history import History
from ..watchdog.history.steps import call_behind
from ..watchdog.messages import Message, Prompt, byte_length, size_of
from ..watchdog.transcript.calls import label
from .counting import MEDIA_TOKENS
from .offered_tools import stored_name

MOST_ITEMS = 8
LONGEST_LABEL = 50
_EDITED = {
    "description": "(with the tool's description)",
    "alarm": "(with a loop alarm)",
    "reasoning": "(without its reasoning)",
    "drop": "(dropped)",
    "cut": "(cut)",
    "shorten": "(cut)",
    "recall": "(with recalled text)",
}


class Piece(NamedTuple):
    size: int
    part: str
    at: int = -1
    """This is the index of its message, if it has one."""
    name: str = ""


def contents_of(
    prompt: Prompt, history: History, prompt_tokens: int, reply_tokens: int, tools: tuple[OfferedTool, ...]
) -> Contents:
    pieces = list(_pieces(prompt, tools, history))
    sizes: Counter[str] = Counter()
    for piece in pieces:
        sizes[piece.part] += piece.size
    tokens_per_byte = prompt_tokens / max(sizes.total(), 1)
    parts = {part: int(size * tokens_per_byte) for part, size in sizes.items()}
    parts[sizes.most_common(1)[0][0]] += prompt_tokens - sum(parts.values())  # what rounding left over
    parts["reply"] = parts.get("reply", 0) + reply_tokens

    named = heapq.nlargest(MOST_ITEMS, (piece for piece in pieces if piece.name or piece.at >= 0))
    largest = [Item(piece.part, _label(piece, history), int(piece.size * tokens_per_byte)) for piece in named]
    in_view = [edits[-1] for at, edits in sorted(history.edits.items()) if at >= history.start]
    dropped = [(edit.anchor, *edit.place) for edit in in_view if edit.kind == "drop" and not edit.arguments]
    return Contents(parts, largest, dropped, tools, _called(tools, history))


def tokens_kept_out(prompt: Prompt, history: History, prompt_tokens: int, tools: tuple[OfferedTool, ...]) -> int:
    """Estimate how many more tokens the agent's own request has. What the user has cleared is not our doing."""
    forwarded = _bytes_read(history.view())
    hidden = _bytes_read(history.messages[history.origin :]) - forwarded + sum(tool.saved for tool in tools)
    return max(prompt_tokens * hidden // (prompt.preamble_size + forwarded), 0)


def _bytes_read(messages: list[Message]) -> int:
    """Most templates drop the reasoning from before the user's last message."""
    latest = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
    return size_of(messages) - sum(byte_length(message.reasoning) for message in messages[:latest])


def _called(tools: tuple[OfferedTool, ...], history: History) -> frozenset[str]:
    """A call counts even if a compaction has hidden it from the model."""
    transcript = history.transcript
    names = {call.name for at in transcript.replies for call in transcript.messages[at].calls}
    return frozenset(map(stored_name, names)).intersection(tool.name for tool in tools)


def _pieces(prompt: Prompt, tools: tuple[OfferedTool, ...], history: History) -> Iterator[Piece]:
    transcript = history.transcript
    yield Piece(byte_length(prompt.system), "system")
    yield from (Piece(tool.size, "tools", name=tool.name) for tool in tools if not tool.is_dropped)
    if history.handover and history.handover.text:
        yield Piece(byte_length(history.handover.text), "handover")
    latest = transcript.latest_words() or 0
    for at in range(history.start, len(transcript)):
        shown = history.shown(at)
        parts = transcript.parts(at)
        size = shown.size + int(len(shown.media) * MEDIA_TOKENS * BYTES_PER_TOKEN)
        if at < latest:
            size -= byte_length(shown.reasoning)  # most templates drop it at the user's next message
        for part in parts[1:] if at not in history.edits else []:
            size -= byte_length(part.text)
            yield Piece(byte_length(part.text), part.kind, at)
        yield Piece(max(size, 0), transcript.kind(at), at)


def _label(piece: Piece, history: History) -> str:
    if piece.name:
        return excerpt(piece.name, LONGEST_LABEL)
    transcript = history.transcript
    message = history.messages[piece.at]
    call = call_behind(transcript, piece.at)
    if message.calls:
        call = max(message.calls, key=lambda made: len(made.arguments))
    own_text = next((part.text for part in transcript.parts(piece.at) if part.kind == piece.part), "")
    name = excerpt(label(call, transcript.profile) if call else own_text, LONGEST_LABEL)
    edits = history.edits.get(piece.at)
    return f"{name} {_EDITED[edits[-1].kind]}" if edits else name
