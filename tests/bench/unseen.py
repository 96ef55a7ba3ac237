"""The proxy's own CPU for a long history that it has not seen, and so has to summarise in batches."""

import os
from contextlib import closing

from lab.agent import Agent, filler
from lab.product import Served
from lab.scripted import Scripted

from .texts import QuickStandIn


def add_a_step(agent, number):
    """Read, edit and test in turn, all in one task."""
    if number % 3 == 0:
        agent.add_reads(500)
    elif number % 3 == 1:
        edit = {"oldText": f"old {number}", "newText": filler(40, f"new{number}")}
        agent.add_calls(("edit", {"path": f"src/file{number}.py", "edits": [edit]}, "Successfully replaced 1 block"))
    else:
        agent.add_calls(("bash", {"command": f"pytest tests/test_{number}.py"}, filler(400)))


def add_an_exchange(agent, number):
    agent.add_user(f"Question {number}: what comes next?", after=f"The answer is {number}.")


def cpu_of_ended_children():
    times = os.times()
    return times.children_user + times.children_system


def cpu_seconds(add, count, window):
    """Return the CPU of a proxy that starts, serves one request and ends."""
    before = cpu_of_ended_children()
    with (
        closing(Scripted(QuickStandIn(window))) as server,
        closing(Served(server.url, LITTLE_CODER_NO_IDLE_WORK="1")) as served,
    ):
        agent = Agent(served.url).as_("pi").add_user(f"Go on for {count} turns.")
        for number in range(count):
            add(agent, number)
        agent.send()
    return cpu_of_ended_children() - before


def measure(_):
    start = cpu_seconds(add_a_step, 0, 32768)
    short, long = (cpu_seconds(add_a_step, count, 32768) - start for count in (1000, 3000))
    yield (
        f"unseen steps in 32k: 1,000 take {short:.1f} s of CPU, and 3,000 take {long:.1f} s, "
        f"{long / short:.1f}x (target 4x)",
        long <= 4 * short,
    )
    exchanges = cpu_seconds(add_an_exchange, 10_000, 8192) - start
    yield (
        f"unseen exchanges in 8k: 10,000 take {exchanges:.1f} s of CPU, "
        f"{exchanges / long:.1f}x the 3,000 steps (target 3x)",
        exchanges <= 3 * long,
    )
