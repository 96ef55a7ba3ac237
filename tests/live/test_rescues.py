"""Each remedy on a real llama-server, and rescued replies in real agents. Put another build on PATH to try that."""

import re

import httpx
import pytest

from lab import workload
from lab.agent import Agent
from lab.apis import APIS, Say
from lab.llama import Llama
from lab.long_runs import AGENTS
from lab.marks import slow_except
from lab.misbehaving import (
    PLAN,
    RUNAWAYS,
    SENTENCE,
    STALLS,
    assert_one_end,
    call_loop,
    only_reasoning,
    reasoning_loop,
    text_loop,
)
from lab.product import LCS, Proxy, lcs
from lab.scripted import Scripted

pytestmark = pytest.mark.live

OUT_OF_ROOM = {
    "no room for the reasoning": lambda: Say(thought=PLAN, stops_short=True),
    "no room for the text": lambda: Say(PLAN, thought="Hm.", stops_short=True),
}
MISHAPS = RUNAWAYS | STALLS | OUT_OF_ROOM


@pytest.fixture(scope="module")
def llamas():
    """A real server that is started on first use, and shared by this file's tests."""
    started = []
    yield (
        lambda: (
            started[0]
            if started
            else started.append(Llama(4096, "--samplers", "top_k;temperature", "--top-k", "40", "--seed", "1"))
            or started[0]
        )
    )
    for llama in started:
        llama.close()


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
@pytest.mark.parametrize("name", MISHAPS)
def test_the_real_server_takes_the_remedy_and_writes_the_rest(keep, llamas, api, name):
    llama = llamas()
    server = keep(Scripted(llama))
    rest = []

    def script_the_first_try_and_relay_the_second(handler, seen):
        if seen.kind != "turn":
            return False
        if len(server.of_kind("turn")) == 2:
            counts = (llama.window - MISHAPS[name]().tokens if name in OUT_OF_ROOM else 100, 0)
            return handler.send_events(api.stream(seen.body, MISHAPS[name](), *counts))
        if len(server.of_kind("turn")) == 3:
            real = httpx.post(llama.url + api.path, json=seen.body, trust_env=False, timeout=60).raise_for_status()
            rest.append(real.content)
            return handler.send_events([real.content])
        return False

    server.intercept = script_the_first_try_and_relay_the_second
    agent = Agent(
        keep(Proxy(server.url)).url, api, max_tokens=50, temperature=50
    )  # so that the tiny model writes words
    agent.add_user("Go.").read(900)
    response = agent.read(10)

    assert_one_end(api, response.content)
    assert len(server.of_kind("turn")) == 3
    begun = server.of_kind("turn")[-1].begun
    assert bool(begun.characters) == (name not in ("call", "empty"))
    received = agent.reply.thought + agent.reply.text
    assert received.count(PLAN.strip()) <= 1
    assert last_words_in(rest[0]) in (agent.reply.thought if name == "no room for the reasoning" else agent.reply.text)


def last_words_in(stream):
    """Return the last delta with a word. The server's own stream of a continued reply is more than a client takes."""
    return re.findall(r'"(?:content|reasoning_content|text|thinking|delta)":"( ?[A-Za-z]+)"', stream.decode())[-1]


@pytest.mark.parametrize("name", slow_except(["pi"], ["pi", "pi on Responses", "opencode", "codex", "qwen"]))
def test_an_agent_finishes_a_task_in_which_the_model_loops_and_stalls(keep, tmp_path, project, name):
    set_up, command, read, window, _ = AGENTS[name]
    server = keep(Scripted(keep(Llama(2 * window))))
    paths = [str(project / file) for file in workload.modules(project, 4)]
    reads = [Say(calls=read(number, path, window).calls) for number, path in enumerate(paths)]
    looping_call = call_loop(reads[0].calls[0][1])
    server.script += [
        reasoning_loop(),
        reads[0],
        only_reasoning(),
        reads[1],
        text_loop(),
        reads[2],
        looping_call,
        reads[3],
    ]

    done = workload.run(
        [LCS, "run", "--", *command, workload.TASK], set_up(tmp_path / "home", server.url, 2 * window), project
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "All done." in done.stdout
    assert "4 rescues" in done.stderr
    last = server.of_kind("turn")[-1]
    assert sum(message["role"] == "tool" for message in last.messages) == 4
    assert last.raw.decode().count(SENTENCE.strip()) <= 6
    assert "[lcs" not in last.raw.decode()
    assert "Cache miss" not in lcs("log").stdout
    assert server.refused == []
