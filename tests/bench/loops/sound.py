"""Real writing that is no loop: recorded replies, and files of this machine."""

import json
import lzma
import os
import random
import sysconfig
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

from lab import install
from littlecoder_status.watchdog.reply.repetition import Stream

FILES = 1000
SIZES = range(1_000, 40_001)


def write_call(content, *, ended=True):
    """Return a `write` call as the detector gets it."""
    call = "write" + json.dumps({"path": "file", "content": content}, ensure_ascii=False)
    return call if ended else call.removesuffix('"}')


def recorded_replies(folder):
    """Yield the streams of each reply."""
    for path in sorted(Path(folder).glob("*.json.xz")):
        for message in json.loads(lzma.decompress(path.read_bytes()))["messages"]:
            if message["role"] == "assistant":
                calls = [call["function"] for call in message.get("tool_calls") or []]
                yield {
                    Stream.REASONING: message.get("reasoning_content") or "",
                    Stream.TEXT: message.get("content") or "",
                    Stream.CALLS: "".join(call["name"] + call["arguments"] for call in calls),
                }


def files(*, held_out):
    """Return the texts of a thousand files by their paths. Extensions take turns, so that rare kinds are there too."""
    roots = [sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "/usr/share"]
    by_extension = defaultdict(list)
    for root in [*roots, *install.CACHE.glob("*/node_modules")]:
        for folder, _, names in os.walk(root):
            for name in names:
                by_extension[Path(name).suffix].append(f"{folder}/{name}")
    by_extension.pop(".pyc", None)
    for extension, paths in by_extension.items():
        paths.sort()
        random.Random(extension).shuffle(paths)
    paths_by_text = {}
    for path in filter(None, chain(*zip_longest(*(paths for _, paths in sorted(by_extension.items()))))):
        if text := _text(Path(path)):
            paths_by_text.setdefault(text, path)
        if len(paths_by_text) == 2 * FILES:
            break
    chosen = [(path, text) for text, path in paths_by_text.items()]
    random.Random(1).shuffle(chosen)
    return dict(chosen[held_out::2])


def _text(path):
    try:
        text = path.read_bytes().decode() if path.stat().st_size in SIZES else ""
    except (OSError, UnicodeDecodeError):
        return ""
    return "" if "\0" in text else text
