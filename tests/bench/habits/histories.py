"""Short histories, and the forms in which a compaction could leave them. A model wrote their reasoning."""

import json
import lzma
from dataclasses import replace
from pathlib import Path

from lab.neutral import exchange, history_of, user
from littlecoder_status.dialects import CHAT
from littlecoder_status.watchdog.history.cuts import with_short_arguments
from littlecoder_status.watchdog.ladder.drop import with_old_steps_dropped, without_old_reasoning
from littlecoder_status.watchdog.messages import first_bytes

STEPS = 6
VERBS = ["add", "remove", "reserve", "release", "weigh", "price"]
OUTPUT_BYTES = 80
"""Outputs and arguments are cut to this, so that a small machine can read the prompts."""


def _emptied(history):
    replies = history.transcript.replies[:-1]
    return history.with_edits("reasoning", {at: history.messages[at].without_reasoning() for at in replies})


def _without_content(history):
    edited = {}
    for at in history.transcript.replies[:-1]:
        call = history.messages[at].calls[0]
        bare = call._replace(arguments=json.dumps({"path": call.parsed()["path"]}))
        edited[at] = replace(history.messages[at], calls=(bare,))
    return history.with_edits("drop", edited)


THOUGHTS = {"whole": lambda history: history, "emptied": _emptied, "as lcs compacts": without_old_reasoning}
WRITES = {
    "whole": lambda history: history,
    "removed": _without_content,
    "as lcs compacts": lambda history: with_old_steps_dropped(history, 0),
}


def _with_reasoning(reply):
    call = reply.calls[0]
    what = first_bytes(str(next(iter(call.parsed().values()), "")), 30)
    reasoning = f"That does not settle it yet. I still lack a detail. So I will use {call.name} on {what} and see."
    return replace(reply, reasoning=reasoning)


def made_up_reads():
    messages = [user("The totals in the shop are a cent off. Find out why.")]
    for name in ["cart", "money", "tax", "prices", "orders", "round"]:
        reply, result = exchange("read", {"path": f"{name}.py"}, f"def {name}(items): ...")
        messages += [_with_reasoning(reply), result]
    return history_of(messages, "pi")


def made_up_writes():
    names = ["apples", "pears", "plums", "figs"]
    messages = [user(f"Write one module for each of: {', '.join(names)}, limes. Write them one at a time.")]
    for name in names[:3]:
        functions = [f"def {verb}_{name}(stock, count):\n    return stock.{verb}('{name}', count)\n" for verb in VERBS]
        messages += exchange(
            "write", {"path": f"{name}.py", "content": "\n".join(functions)}, f"Successfully wrote {name}.py"
        )
    messages += exchange(
        "write", {"path": "figs.py", "content": "from apples import *\n"}, "Successfully wrote figs.py"
    )
    return history_of(messages, "pi")


def recorded(folder):
    """Return the first steps of each recording that have one call each, under the message that they follow."""
    histories = {}
    for path in sorted(Path(folder).glob("*.json.xz")):
        messages = CHAT.read(json.loads(lzma.decompress(path.read_bytes()))).messages
        starts = [at for at, message in enumerate(messages) if len(message.calls) == 1][:STEPS]
        asked = next(message for message in reversed(messages[: starts[0]]) if message.role == "user")
        steps = [user(first_bytes(asked.text, 2 * OUTPUT_BYTES))]
        for at in starts:
            reply = replace(messages[at], text="", calls=(with_short_arguments(messages[at].calls[0], 200),))
            steps += [
                _with_reasoning(reply),
                messages[at + 1].with_text(first_bytes(messages[at + 1].text, OUTPUT_BYTES)),
            ]
        histories[path.name.removesuffix(".json.xz")] = history_of(steps)
    return histories
