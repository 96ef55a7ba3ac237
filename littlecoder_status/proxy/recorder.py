"""Takes one response into the store."""

from ..dialects.base import Reader
from ..probes.server import Server
from ..text import excerpt, hit_rate
from ..watchdog.history import History
from ..watchdog.identity import reply_mark
from ..watchdog.messages import Prompt
from ..watchdog.window import Window
from .counting import looks_cut, prompt_key
from .journal import Journal


def record(journal: Journal, reader: Reader, prompt: Prompt, history: History, server: Server, window: Window) -> None:
    usage, reply, conversation, length = reader.usage, reader.reply, journal.conversation, len(history.messages)
    cut = server.cuts_prompts and looks_cut(prompt, history.view(), usage.prompt, window.tokens)
    if cut:
        sizes = f"it read {usage.prompt} tokens, less than was sent, in a window of {window.tokens}"
        journal.notice("cut", f"The server is cutting the prompt: {sizes}. Load the model with a larger one.")
    journal.response(
        "turn",
        window,
        usage,
        cache_hit=hit_rate(usage.cache_read, usage.prompt),
        context_tokens=usage.context,
        model=conversation.model or (reader.model and excerpt(reader.model, 200)),
        first_reply=conversation.first_reply or (reply_mark(reply.text, reply.call_id) if reader.finished else None),
        awaits_tools=reply.call_id is not None,
        base_key=prompt_key(prompt, history, length) if usage.prompt and not cut else None,
        base_length=length,
        base_tokens=usage.prompt or 0,
    )
