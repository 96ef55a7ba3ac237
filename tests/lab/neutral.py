"""Histories in the watchdog's own terms."""

import itertools
import json

from littlecoder_status.watchdog.history.history import History
from littlecoder_status.watchdog.messages import Call, Message
from littlecoder_status.watchdog.profiles import PROFILES
from littlecoder_status.watchdog.transcript.transcript import Transcript

_NUMBERS = itertools.count()


def user(text):
    return Message("user", text)


def lines(tokens, label="line"):
    """Numbered lines of 40 bytes each."""
    return "\n".join(f"{label} {n} ".ljust(39, ".") for n in range(1, tokens // 10 + 1))


def exchange(name, arguments, result):
    call = Call(f"call_{next(_NUMBERS)}", name, json.dumps(arguments))
    return [Message("assistant", calls=(call,)), Message("tool", result, call_id=call.id)]


def reads(*sizes):
    exchanges = [exchange("read", {"path": f"file{n}.py"}, lines(size, f"f{n}")) for n, size in enumerate(sizes)]
    return list(itertools.chain(*exchanges))


def history_of(messages, profile="cautious"):
    [chosen] = [known for known in PROFILES if known.name == profile]
    return History(Transcript(messages, chosen))
