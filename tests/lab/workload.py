"""The reference workload: an agent reads the first 60 lines of each of 60 standard-library modules."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

from .agent import filler
from .apis import Say

TASK = "Read the first 60 lines of each module, then tell me which ones import sys."
THOUGHT = "I should look at the next file before I change anything. " * 3


def modules(folder, count=60):
    """Copy that many modules into the folder, and give their names."""
    library = Path(sysconfig.get_path("stdlib"))
    long_enough = [path for path in sorted(library.glob("[a-z]*.py")) if path.read_bytes().count(b"\n") > 60]
    return [Path(shutil.copy(path, folder)).name for path in long_enough[:count]]


def reads(names, tool="read", key="path"):
    calls = [(f"call_{n:04}", tool, {key: str(name), "limit": 60}) for n, name in enumerate(names)]
    return [Say(calls=[call], thought=THOUGHT) for call in calls]


def tokens_read_once(server):
    """The whole conversation, as it would be with no compaction: amplification is the fresh tokens over this."""
    first, *later = server.of_kind("turn")
    exchanges = [message for turn in later for message in turn.messages[-2:]]
    return tokens_of(first.api.as_chat(first.body) | {"messages": first.messages + exchanges}, server.engine)


def tokens_of(chat, engine):
    chat = {key: value for key, value in chat.items() if value is not None}
    prompt = engine.ask("POST", "/apply-template", chat)[1]["prompt"]
    return len(engine.ask("POST", "/tokenize", {"content": prompt})[1]["tokens"])


def run(command, environment, folder, typed=""):
    return subprocess.run(
        command, env=environment, cwd=folder, input=typed, capture_output=True, encoding="utf-8", timeout=300
    )


def many_tasks(agent, tasks):
    """Tasks of 6 to 18 steps, each a read of about 300 tokens. Yields when the agent is ready to send."""
    for task in range(1, tasks + 1):
        yield agent.add_user(f"Task {task}: look at part {task}.", after=filler(150, f"answer{task - 1}"))
        for _ in range(6 + task * 5 % 13):
            yield agent.add_reads(250)
