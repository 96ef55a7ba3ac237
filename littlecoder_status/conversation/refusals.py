"""Explains to the user why a request got no reply, and what to do about it."""

import json

from ..dialects.values import MALFORMED
from ..probes.overflow import Overflow
from ..store.records import Conversation
from ..text import excerpt, tokens
from ..upstream import Refusal
from ..watchdog.bytes_per_token import TYPICAL_BYTES_PER_TOKEN
from ..watchdog.messages import Prompt, byte_length, size_of
from ..watchdog.profiles import profile_of
from ..watchdog.profiles.profile import compiled

_LARGER_WINDOW = "give the server a larger window (llama-server's -c)"


class NoRoom(Refusal):
    in_short = "the system prompt and tools fill the window"

    def __init__(self, prompt: Prompt, opening: int, conversation: Conversation) -> None:
        """`opening` is the tokens of the system prompt and the tools together."""
        system = byte_length(prompt.system)
        tools = byte_length(prompt.tools)
        of_system = opening * system // max(system + tools, 1)
        serving = conversation.serving
        super().__init__(
            f"lcs cannot make this request fit: the system prompt (about {of_system} tokens) and the tools "
            f"(about {opening - of_system} tokens) leave no room in the window of {serving.n_ctx} tokens, "
            f"which is from {serving.n_ctx_source}. Switch off tools, shorten the instructions, or {_LARGER_WINDOW}."
        )


class NoRoomBesidePins(Refusal):
    in_short = "your pins fill the window"

    def __init__(self, pins: int, opening: int, conversation: Conversation) -> None:
        """`pins` and `opening` are in tokens."""
        super().__init__(
            f"lcs cannot make this request fit: your pins (about {pins} tokens) leave no room beside the system prompt "
            f"and the tools (about {opening} tokens) in the window of {conversation.serving.n_ctx} tokens. "
            f"Take some off with `lcs unpin`, or {_LARGER_WINDOW}."
        )


def explain(
    status: int, error: str, overflow: Overflow | None, prompt: Prompt, conversation: Conversation
) -> tuple[str, str]:
    """Return the server's refusal in a few words, and in full with a remedy."""
    if overflow and overflow.is_certain:
        size = f"a request of {overflow.tokens} tokens" if overflow.tokens else "the request"
        cause = f"The server refused {size}: it does not fit the window of {conversation.serving.n_ctx}."
        return "the request does not fit the window", f"{cause} {_remedy_for_overflow(prompt, conversation)}"
    code = "an error" if status == 200 else status
    answered = f"The server answered {code}: {excerpt(message_in(error), 200).rstrip('.')}."
    if overflow:
        remedy = "Its slots may share a cache that is full. Try again, or give it fewer slots (-np) or a larger -c."
    elif status in (401, 403):
        remedy = "Give the agent the server's API key."
    elif status in (429, 503):
        remedy = "It is busy or still loading. Try again."
    else:
        remedy = "Look at the server's log, and run `lcs doctor`."
    return f"the server answered {code}", f"{answered} {remedy}"


def _remedy_for_overflow(prompt: Prompt, conversation: Conversation) -> str:
    added_files = compiled(profile_of(prompt).added_files)
    if files := size_of(message for message in prompt.messages if added_files.match(message.text)):
        size = tokens(round(files / TYPICAL_BYTES_PER_TOKEN))
        return f"The files added to the chat take about {size} tokens. /drop some of them, or {_LARGER_WINDOW}."
    if conversation.visit.metered_only:
        return f"lcs only meters this conversation. Compact or clear it in the agent, or {_LARGER_WINDOW}."
    if conversation.watchdog == "off":
        return f"The watchdog is off. Run `lcs compact`, start a new session in the agent, or {_LARGER_WINDOW}."
    return f"Switch the read-guard on if it is off, run `lcs clear`, or {_LARGER_WINDOW}."


def message_in(error: str) -> str:
    try:
        value = json.loads(error)
        value = value.get("error", value)
        return str(value["message"] if isinstance(value, dict) else value)
    except MALFORMED:
        return error
