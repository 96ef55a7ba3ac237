"""A hybrid model resumes only at a checkpoint. Only a real llama-server shows what that costs."""

import pytest

from lab.agent import Agent, filler, prose
from lab.apis import MESSAGES, Say
from lab.llama import Llama
from lab.product import Proxy, lcs, status, totals
from lab.scripted import Scripted

pytestmark = pytest.mark.live

THOUGHT = "I should look at the next file before I change anything. " * 3


@pytest.fixture
def server(keep):
    return keep(Scripted(keep(Llama(8192, "--cache-ram", 0, hybrid=True))))


def fresh_tokens_of_a_run(keep, hybrid):
    server = keep(Scripted(keep(Llama(8192, hybrid=hybrid))))
    agent = Agent(keep(Proxy(server.url)).url, system=filler(1000, "rule"))
    agent.ask(filler(600, "task"))
    for _ in range(32):
        agent.read(450)
    assert status()["compactions"] >= 3
    assert totals() == server.totals()
    return server.totals()["input"], len(server.of_kind("checkpoint"))


@pytest.mark.slow
def test_drops_cost_about_as_much_as_on_a_plain_model_which_soon_gets_no_checkpoints(keep):
    (plain, asked_of_the_plain), (hybrid, asked_of_the_hybrid) = (fresh_tokens_of_a_run(keep, h) for h in (False, True))
    assert hybrid < plain * 1.05
    assert asked_of_the_plain == 1
    assert asked_of_the_hybrid >= 3


@pytest.mark.idle
@pytest.mark.every_api
def test_a_message_after_a_pause_costs_next_to_nothing(agent, server, proxy, api):
    answer = Say(prose(800, "answer"), thought=THOUGHT)
    server.script.append(answer)
    agent.add_user("Go.").add_reads(500, thought=THOUGHT).read(500, thought=THOUGHT)
    proxy.finish_idle_work()
    agent.add_user("Now add a test for it.")
    agent.send()
    # Older servers pass no option of their own on from the Messages API, and then leave a whole batch to read.
    assert server.seen[-1].fresh < (600 if api is MESSAGES else 100)


def test_the_server_lives_through_the_doctor_who_names_the_flag(keep):
    llama = keep(Llama(8192, hybrid=True))
    for _ in range(2):
        assert "--ctx-checkpoints" in lcs("doctor", "--upstream", llama.url).stdout
    assert llama.ask("GET", "/health")[0] == 200


def test_why_blames_a_lost_checkpoint_and_names_the_flag(keep):
    server = keep(Scripted(keep(Llama(8192, "--ctx-checkpoints", 1, "--cache-ram", 0, hybrid=True))))
    agent = Agent(keep(Proxy(server.url)).url, system=filler(2500, "rule")).add_user("Go.")
    for _ in range(14):
        agent.read(450)
    assert status()["compactions"] >= 2
    assert "resumes only at a checkpoint" in lcs("why").stdout
    assert "--ctx-checkpoints" in lcs("why").stdout
