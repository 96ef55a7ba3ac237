"""Ten thousand turns of ugly and of branching conversations, with two proxies and a server that has faults."""

import random
import re
import sys
from collections import Counter
from contextlib import closing

import httpx

from lab import ugly
from lab.agent import Agent
from lab.apis import APIS, Say
from lab.branching import Tree, foreign_secrets, telling_summary
from lab.product import Served, conversations, latest_id, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn

TURNS, TURNS_PER_CONVERSATION, ATTEMPTS = 10_000, 25, 6
LASTING = {
    "no vision": (rb'"model": ?"blind".*base64|base64.*"model": ?"blind"', 500, "image input is not supported"),
    "broken image": (rb"BROKEN", 500, "Failed to load image or audio file"),
    "half an emoji": (rb"ud83d(?!\\+ude)", 500, "invalid string: surrogate U+D800..U+DBFF must be followed by"),
    "bad text": (rb"<__media__>", 400, "Failed to tokenize prompt"),
}
"""The server refuses every request that has one of these."""


def misbehave(server, chance, faults):
    def refusal(code, message):
        return lambda handler: handler.send_json(code, {"error": {"message": message}})

    ways = {
        "429": refusal(429, "Too many requests"),
        "500": refusal(500, "Context size has been exceeded."),
        "503": refusal(503, "Loading model"),
        "death": lambda handler: handler.send_events([b": begun\n\n"], end=False),
    }

    def intercept(handler, seen):
        for name, (sign, code, message) in LASTING.items():
            if re.search(sign, seen.raw):
                faults[name] += 1
                return refusal(code, message)(handler)
        if chance.random() > 0.05:
            return False
        name = chance.choice(list(ways))
        faults[name] += 1
        return ways[name](handler)

    def reply(seen):
        if seen.kind == "summary":
            return chance.choices([telling_summary(seen), Say(""), Say("Half a", stops_short=True)], [18, 1, 1])[0]
        return Say("Done.", length=server.engine.window // 2) if chance.random() < 0.03 else Say("Done.")

    server.intercept, server.reply = intercept, reply


def gets_an_answer(agent):
    """Agents try again after a server's error or a broken stream, but not after a 400."""
    for _ in range(ATTEMPTS):
        try:
            answer = agent.send(expect=None)
        except httpx.TransportError:
            continue
        if answer.status_code == 200 and '"error"' not in answer.text:
            return True
        if answer.status_code == 400:
            print(f"       refused, in {agent.api.name}: {answer.text[:300]}", file=sys.stderr, flush=True)
            return False
    return False


def ugly_conversation(agent, chance, server, found):
    for _ in range(TURNS_PER_CONVERSATION):
        ugly.grow(agent, chance, server.engine.window)
        ugly.spoil(agent, chance)
        found["dead turns"] += not gets_an_answer(agent)


def branching_conversation(agent, chance, server, found, urls):
    agent.counts_calls = chance.random() < 0.5
    tree, last_prompts = Tree(agent, chance), {}
    for turn in range(TURNS_PER_CONVERSATION):
        if turn:
            tree.grow(server.engine.window // chance.choice([20, 4, 2]))
        agent, compactions = tree.agent, status()["compactions"] if turn else 0
        agent.url = chance.choice(urls)
        found["dead turns"] += not gets_an_answer(agent)
        sent, previous = server.of_kind("turn")[-1], last_prompts.get(agent, [])
        found["foreign texts"] += len(foreign_secrets(sent, agent))
        if status()["compactions"] == compactions:
            found["broken prefixes"] += sent.messages[: len(previous)] != previous
        last_prompts[agent] = sent.messages[:-1] if sent.begun.characters else sent.messages  # less a reply's beginning
        if chance.random() < 0.1:
            lcs("pin", "--conversation", latest_id(), f"Keep rule {chance.randrange(1000)}.")


def measure(_):
    chance, faults, found, true = random.Random(1), Counter(), Counter(), Counter()
    with (
        closing(Scripted(StandIn(0))) as server,
        closing(Served(server.url)) as first,
        closing(Served(server.url)) as second,
    ):
        misbehave(server, random.Random(2), faults)
        for number in range(TURNS // TURNS_PER_CONVERSATION):
            window = server.engine.window = chance.choice([2048, 2048, 4096, 8192])
            agent = Agent(first.url, chance.choice(APIS), stream=chance.random() < 0.8, max_tokens=window)
            if number % 2:
                branching_conversation(agent, chance, server, found, [first.url, second.url])
            else:
                agent.options["model"] = chance.choice(["tiny", "blind"])
                ugly_conversation(agent, chance, server, found)
            true.update(server.totals())
            faults["cut replies"] += sum(seen.was_cut for seen in server.seen)
            server.seen.clear()
        found["faults of lcs's own"] = sum("lcs failed" in line for line in first.said + second.said)
    listed = conversations()
    is_exact = {key: sum(row[key] for row in listed) for key in true} == true
    yield (
        f"soak: {TURNS} turns in {len(listed)} conversations, {sum(row['compactions'] for row in listed)} compactions, "
        f"faults {dict(faults)}: {', '.join(f'{count} {name}' for name, count in found.items())}, "
        f"totals {'exact' if is_exact else 'WRONG'} (target: none of each, and exact)",
        is_exact and not found.total(),
    )
