"""How often a real model that was stopped in a loop then ends its reply well."""

import re
from collections import Counter
from contextlib import closing

from lab import install
from lab.agent import Agent
from lab.llama import Llama
from lab.product import Served, lcs, status

from .loops import FIRST_LIMIT, replies
from .loops.labels import loop_start
from .loops.prompts import PROMPTS

LIMIT = 1500


def measure(folder, only):
    outcomes = Counter()
    tokens = []
    with (
        closing(Llama(8192, "-m", install.small_model(), *replies.FLAGS)) as llama,
        closing(Served(llama.url)) as served,
    ):
        for prompt in PROMPTS:
            if not (re.search(only, prompt.name) and loop_start(replies.saved(prompt).up_to(FIRST_LIMIT))):
                continue
            options = {"temperature": prompt.temperature, "seed": 1, "max_tokens": LIMIT}
            agent = Agent(served.url, system=replies.SYSTEM, tools=None, **options)
            agent.ask(prompt.text, timeout=None)
            outcome = _outcome(agent.reply, lcs("log").stdout)
            outcomes[outcome] += 1
            tokens.append(status()["output"])
            print(f"       {prompt.name}: {outcome}, after {tokens[-1]} tokens", flush=True)
    listed = "; ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    yield (
        f"rescues, of {outcomes.total()} prompts that had looped: {listed}; at most {max(tokens, default=0)} tokens",
        True,
    )


def _outcome(reply, log):
    if "repeated itself" not in log:
        return "not stopped this time"
    if "lcs ended the reply" in log:
        return "ended by lcs"
    return "ran to the limit without a loop" if reply.stops_short else "ended by the model"
