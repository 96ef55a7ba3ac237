"""Conversations that several tests start from."""

from .agent import Agent, filler, prose, tool
from .apis import Say
from .product import ask_to_compact

LONG_THOUGHT = Say("The answer.", thought=prose(2500, "thought"), length=2500)


def run_until_compacted(agent, server, size=1500, thought="", times=1):
    """Return the first request after that many summaries."""
    for _ in range(40):
        if len(server.of_kind("summary")) >= times:
            return server.seen[-1]
        agent.explain(size, thought=thought)
    raise AssertionError("no compaction")


def on_the_brink(agent, task="Go."):
    """Return the agent, with a history whose next request brings a summary."""
    agent.add_user(task).explain(5500)
    return agent.add_reads(1500)


def stay_at_work(server):
    """Have the model reply to each turn with a call, so that lcs in a process never does idle work."""
    usual_reply = server.reply
    server.reply = lambda seen: Say(calls=[("c", "read", {})]) if seen.kind == "turn" else usual_reply(seen)


def at_three_quarters(proxy, api, **options):
    agent = Agent(proxy.url, api, max_tokens=8000, **options)
    agent.add_user("Go.").add_reads(2000).add_reads(2000).read(1800)
    return agent.add_reads(50)


def with_a_shell(agent):
    """Offer a tool to read and a shell, and add the first message."""
    agent.options["tools"] = [tool("read", "path"), tool("bash", "command")]
    return agent.add_user("Go.")


def handover_after(agent, server):
    agent.read(1000)
    ask_to_compact()
    agent.read(10)
    return server.seen[-1].messages[1]["content"]


def with_nothing_to_free(proxy, api):
    """Return an agent whose own request leaves a compaction nothing to free."""
    agent = Agent(proxy.url, api)
    agent.ask(filler(6200))
    for _ in range(3):
        agent.read(80)
    return agent


def build_the_shop(agent):
    agent.ask("Build the shop.")
    agent.read(900)
    agent.read(900)
    return agent


def shows_file(server, number):
    """Tell whether the latest turn showed that file's text."""
    return f"f{number} 20 " in server.of_kind("turn")[-1].text


def after_a_summary(agent, server, task="Go."):
    agent.ask(task)
    agent.explain(5500)
    agent.read(1500)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    return agent


def ready_to_compact(agent, task="Build the shop."):
    agent.add_user(task).add_reads(1200).add_reads(1200).send()
    return agent
