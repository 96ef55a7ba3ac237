"""Conversations that several tests start from."""

from .agent import Agent, filler
from .apis import Say

LONG_THOUGHT = Say("The answer.", thought=filler(2500, "thought"), length=2500)


def run_until_compacted(agent, server, size=1500, thought="", times=1):
    """Gives the first request after that many summaries."""
    for _ in range(40):
        if len(server.of_kind("summary")) >= times:
            return server.seen[-1]
        agent.explain(size, thought=thought)
    raise AssertionError("no compaction")


def on_the_brink(agent, task="Go."):
    """The agent's next request brings a summary."""
    agent.add_user(task).explain(5500)
    return agent.add_reads(1500)


def stay_at_work(server):
    """The model answers each turn with a call. It is never the user's turn, so lcs in a process does no idle work."""
    usual_reply = server.reply
    server.reply = lambda seen: Say(calls=[("c", "read", {})]) if seen.kind == "turn" else usual_reply(seen)


def at_three_quarters(proxy, api, **options):
    agent = Agent(proxy.url, api, max_tokens=8000, **options)
    agent.add_user("Go.").add_reads(2000).add_reads(2000).read(1800)
    return agent.add_reads(50)
