"""A run of many tasks in 32k, and a changing system prompt: on a hybrid model, beside a plain one."""

from contextlib import closing

from lab import workload
from lab.agent import Agent, filler
from lab.apis import Say
from lab.llama import ADVISED_FLAGS, Llama, has_flag
from lab.product import Served, status
from lab.scripted import SUMMARY, Scripted

from .amplification import MOST_FOR_A_HYBRID, seconds_on_compacting

SYSTEM_PROMPT = filler(7000, "rule")
"""About 8k of the test model's tokens."""
TASKS = 14
CLOSER_CHECKPOINTS = ("--checkpoint-min-step", "1024")


def many_tasks(hybrid, *flags):
    """The seconds spent on compacting, and the number of compactions."""
    with (
        closing(Llama(32768, *flags, hybrid=hybrid)) as llama,
        closing(Scripted(llama)) as server,
        closing(Served(server.url, LITTLE_CODER_NO_IDLE_WORK="1")) as served,
    ):
        server.summary, agent = Say(SUMMARY), Agent(served.url, system=SYSTEM_PROMPT)
        for _ in workload.many_tasks(agent, TASKS):
            agent.send()
        return seconds_on_compacting(server, workload.tokens_of(agent.body, llama)), status()["compactions"]


def cost_of_a_new_card(hybrid):
    """The most fresh tokens that a message cost beyond its card and itself."""
    with (
        closing(Llama(32768, hybrid=hybrid)) as llama,
        closing(Scripted(llama)) as server,
        closing(Served(server.url, LITTLE_CODER_NO_IDLE_WORK="1")) as served,
    ):
        agent, beyond = Agent(served.url), []
        for name in ("reading", "editing", "testing", "searching"):
            card, message = f"\n\n## Skill: {name}\n{filler(300, name)}", f"Now do the {name}."
            agent.system = filler(2000, "rule") + card
            agent.ask(message)
            own = len(llama.ask("POST", "/tokenize", {"content": card + message})[1]["tokens"])
            beyond.append(server.seen[-1].fresh - own)
            for _ in range(4):
                agent.read(400)
        return max(beyond[1:])


def measure(_):
    plain, compactions = many_tasks(False)
    yield f"{TASKS} tasks in 32k, plain model: {plain:.1f} s on {compactions} compactions", True
    ways_to_start = [(), ADVISED_FLAGS]
    if has_flag(CLOSER_CHECKPOINTS[0]):
        ways_to_start.append(CLOSER_CHECKPOINTS)
    for flags in ways_to_start:
        seconds, compactions = many_tasks(True, *flags)
        yield (
            f"{TASKS} tasks in 32k, hybrid with {' '.join(flags) or 'the defaults'}: {seconds:.1f} s on {compactions} "
            f"compactions, {seconds / plain:.2f}x the plain model (with the flags, {MOST_FOR_A_HYBRID}x)",
            seconds <= MOST_FOR_A_HYBRID * plain or not flags,
        )
    plain, hybrid = cost_of_a_new_card(False), cost_of_a_new_card(True)
    yield (
        f"a new card in the system prompt: the card, the message and {plain} tokens on the plain model, "
        f"{hybrid} on the hybrid (target 600)",
        max(plain, hybrid) <= 600,
    )
