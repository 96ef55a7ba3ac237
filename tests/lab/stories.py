"""Conversations that several tests start from."""

from .agent import Agent, filler
from .apis import Say

LONG_THOUGHT = Say("The answer.", thought=filler(2500, "thought"), length=2500)


def run_until_compacted(agent, server, size=1500, thought="", times=1):
    """Gives the first request after that many summaries."""
    for _ in range(40):
        if len(server.of_kind("summary")) >= times:
            return server.seen[-1]
        agent.read(size, thought=thought)
    raise AssertionError("no compaction")


def at_three_quarters(proxy, api, **options):
    agent = Agent(proxy.url, api, max_tokens=8000, **options)
    agent.add_user("Go.").add_reads(2000).add_reads(2000).read(1800)
    return agent.add_reads(50)
