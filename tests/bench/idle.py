"""What the user waits for when their message comes, with idle work and without, on a real llama-server."""

import time
from contextlib import closing
from itertools import pairwise

from lab.agent import Agent, prose
from lab.apis import APIS, Say, events_in
from lab.llama import Llama
from lab.product import Served, eventually, lcs
from lab.scripted import SUMMARY, Scripted

THOUGHT = "I should look at the next file before I change anything. " * 3
ANSWER = Say(prose(800, "answer"), thought=THOUGHT)


def wait_after_a_pause(llama, api, reads, no_idle_work):
    """The number of requests, and their fresh tokens."""
    with (
        closing(Scripted(llama)) as server,
        closing(Served(server.url, LITTLE_CODER_NO_IDLE_WORK=no_idle_work)) as served,
    ):
        server.summary = Say(SUMMARY)
        agent = Agent(served.url, api).add_user("Go.")
        for _ in range(reads):
            agent.add_reads(500, thought=THOUGHT)
        server.script.append(ANSWER)
        agent.send()
        if no_idle_work == "0":
            eventually(lambda: "ahead of your next message" in lcs("log").stdout, patience=300)
        before = len(server.seen)
        agent.add_user("Now add a test for it.")
        agent.send()
        waited_for = server.seen[before:]
        return len(waited_for), server.totals(waited_for)["input"], "Compacted" in lcs("log").stdout


def seconds_for_a_greeting(url):
    start = time.perf_counter()
    Agent(url, system="Another agent.", max_tokens=2).ask("Hello.")
    return time.perf_counter() - start


def delay_during_idle_work(llama):
    """In seconds; and the server's longest time for one batch of that prompt."""
    with closing(Served(llama.url)) as served:
        undisturbed = min(seconds_for_a_greeting(served.url) for _ in range(3))
        agent = Agent(served.url, max_tokens=8, logit_bias={"1000": 100}, return_progress=True)
        answer = agent.add_user("Go.").add_reads(9000, thought=THOUGHT).send()
        times = [data["prompt_progress"]["time_ms"] for data in events_in(answer.content) if "prompt_progress" in data]
        eventually(lambda: "idle work" in lcs("status").stdout)
        time.sleep(times[-1] / 2000)  # half-way through its reading
        delay = seconds_for_a_greeting(served.url) - undisturbed
        return delay, max(later - earlier for earlier, later in pairwise(times)) / 1000


def measure(_):
    for model in ("plain", "hybrid"):
        with closing(Llama(16384, "--cache-ram", 0, hybrid=model == "hybrid")) as llama:
            for figure, met in measure_on(llama):
                yield f"{model} model, {figure}", met


def measure_on(llama):
    for name, reads, must_compact in [("over the threshold", 19, True), ("under it", 7, False)]:
        for api in APIS:
            (requests, fresh, compacted), baseline = (wait_after_a_pause(llama, api, reads, off) for off in "01")
            yield (
                f"{api.name}, a message after a pause, {name}: {requests} request, {fresh} fresh tokens; "
                f"without idle work {baseline[0]} and {baseline[1]} (target 1, under 100)",
                requests == 1 and fresh < 100 and compacted == must_compact,
            )
    delay, batch = delay_during_idle_work(llama)
    yield f"a request during idle work waits {delay:.2f} s longer; one batch takes {batch:.2f} s", delay <= batch
