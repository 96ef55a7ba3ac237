"""Names the cause of a cache miss, by comparing a request with the one before."""

from dataclasses import dataclass
from typing import Literal

from ..history.history import Handover
from ..messages import Message, Prompt, byte_length, shared_length, size_of

Cause = Literal[
    "system",
    "tools",
    "message",
    "options",
    "template",
    "reasoning",
    "slot",
    "side",
    "resume",
    "restart",
    "compaction",
    "steering",
    "agent",
    "checkpoint",
    "server",
    "undecided",
]

# Templates end a prompt with a few tokens that the next prompt need not repeat.
SLACK_TOKENS, SLACK_CHARACTERS = 16, 64
QUOTE_LENGTH = 60
A_SIDE_REQUEST = "a side request of the agent's"
FEWEST_TOKENS_TO_BLAME_A_CHECKPOINT = 1000


@dataclass(frozen=True)
class Sent:
    """A request as the model got it. `prompt.messages` is the edited view."""

    prompt: Prompt
    handover: Handover | None
    tokens: int
    at: float


def tokens_lost(earlier_tokens: int, now: Sent, cached: int, *, only_grew: bool) -> int:
    """Return the number of tokens that the server had read before, and read again."""
    known = now.tokens
    if not only_grew:
        view = now.prompt.messages
        newest = max((i for i, message in enumerate(view) if message.role == "assistant"), default=-1)
        known -= now.tokens * size_of(view[newest + 1 :]) // (now.prompt.opening_size + size_of(view))
    lost = min(earlier_tokens, known) - cached
    return lost if lost > SLACK_TOKENS else 0


def tokens_lost_before_the_change(before: Sent, now: Sent, cached: int) -> int:
    """Estimate what the server read again although both prompts begin with it. Only a large loss counts."""
    old = before.prompt
    new = now.prompt
    if (old.system, old.tools, old.options) != (new.system, new.tools, new.options):
        return 0
    shared = new.opening_size
    for was, message in zip(old.messages, new.messages, strict=False):
        if _content(was) != _content(message):
            shared += shared_length(was.text, message.text)
            break
        shared += message.size - byte_length(message.reasoning)
    lost = now.tokens * shared // (new.opening_size + size_of(new.messages)) - cached
    return lost if lost > max(FEWEST_TOKENS_TO_BLAME_A_CHECKPOINT, cached // 3) else 0


def change_between(before: Sent, now: Sent) -> tuple[Cause, str] | None:
    """Return what the agent has changed, or None if the request only grew."""
    old = before.prompt
    new = now.prompt
    if old.model != new.model:
        return "options", f"The model changed from {_quote(old.model or '')} to {_quote(new.model or '')}."
    if old.tools != new.tools:
        return "tools", f"The tools changed: {_tools_change(old, new)}."
    if old.system != new.system:
        return "system", f"The system prompt changed at {_changed_line(old.system, new.system)}."
    if old.options != new.options:
        return "options", f"The thinking options changed: {_difference(old.options, new.options)}."
    if now.handover != before.handover:
        return "message", "An earlier message was edited or removed, from before a compaction."
    return _message_change(before, now)


def cause_despite_growth(before: Sent, now: Sent, rendered: list[str | None], other: str | None) -> tuple[Cause, str]:
    """Return why a request that only grew missed the cache.

    `rendered` is both prompts as the template writes them, and `other` is who else used the server meanwhile.
    """
    old, new = rendered
    if old is not None and new is not None:
        if (shared := shared_length(old, new)) < len(old) - SLACK_CHARACTERS:
            return "template", f"The chat template rewrote history, from {_quote(old[shared:])} on."
    elif _may_drop_reasoning(before, now):
        suspects = f"a chat template that drops old reasoning at a user turn, or {other or 'the server itself'}"
        return "undecided", f"The evidence does not decide between {suspects}: this server cannot show its prompt."
    if other == A_SIDE_REQUEST:
        return "side", f"The request only grew, but {other} most likely took the slot."
    if other:
        return "slot", f"The request only grew, but another conversation most likely took the slot: {other}."
    return "server", "The request only grew: the client changed nothing, and the server did not reuse it."


def _may_drop_reasoning(before: Sent, now: Sent) -> bool:
    """Return whether a new user turn follows reasoning, which some templates then drop."""
    old = before.prompt.messages
    new = now.prompt.messages
    return any(m.reasoning or "<think>" in m.text for m in old) and any(m.role == "user" for m in new[len(old) :])


def _content(message: Message) -> tuple[object, ...]:
    return message.role, message.text, message.calls, message.call_id, message.reasoning, len(message.media)


def _message_change(before: Sent, now: Sent) -> tuple[Cause, str] | None:
    old = before.prompt.messages
    new = now.prompt.messages
    at = next((i for i, m in enumerate(old) if i >= len(new) or _content(m) != _content(new[i])), None)
    if at is None:
        return None
    was = old[at]
    which = f"{was.role} message {at + 1}"
    if before.handover:
        which += " since the compaction"
    if at >= len(new) or _content(new[at]) in map(_content, old[at + 1 :]):
        return "message", f"An earlier message was removed: {which}, {_quote(_shown(was))}."
    if was.reasoning != new[at].reasoning:
        return "message", f"An earlier message was edited: {which} has other reasoning, or none."
    return "message", f"An earlier message was edited: {which}, {_difference(_shown(was), _shown(new[at]))}."


def _shown(message: Message) -> str:
    return message.text + "".join(f" {call.name} {call.arguments}" for call in message.calls)


def _tools_change(old: Prompt, new: Prompt) -> str:
    added = [name for name in new.tool_names if name not in old.tool_names]
    removed = [name for name in old.tool_names if name not in new.tool_names]
    named = []
    if added:
        named.append(f"added {_quote(', '.join(added))}")
    if removed:
        named.append(f"removed {_quote(', '.join(removed))}")
    if not named and old.tool_names != new.tool_names:
        return "they came in another order"
    return "; ".join(named) or _difference(old.tools, new.tools)


def _changed_line(old: str, new: str) -> str:
    """Name the first line that differs. Blank lines tell the user nothing, so they are passed over."""
    old_lines = [line for line in old.split("\n") if line.strip()]
    new_lines = [(number, line) for number, line in enumerate(new.split("\n"), 1) if line.strip()]
    for was, (number, line) in zip(old_lines, new_lines, strict=False):
        if was != line:
            return f"line {number}: {_difference(was, line)}"
    if len(old_lines) > len(new_lines):
        return f"its end: {_quote(old_lines[len(new_lines)])} was removed"
    if len(new_lines) > len(old_lines):
        return f"its end: {_quote(new_lines[len(old_lines)][1])} was added"
    return "a blank line"


def _difference(old: str, new: str) -> str:
    start = 0
    if max(len(old), len(new)) > QUOTE_LENGTH:
        start = max(shared_length(old, new) - QUOTE_LENGTH // 2, 0)
    return f"{_quote(old, start)} became {_quote(new, start)}"


def _quote(text: str, start: int = 0) -> str:
    end = start + QUOTE_LENGTH
    before = "…" if start else ""
    after = "…" if len(text) > end else ""
    return f'"{before}{text[start:end]}{after}"'
