"""Each cause is provoked on the stand-in, and again on a real llama-server."""

import re

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import CHAT, Say
from lab.llama import Llama
from lab.product import Proxy, ask_to_compact, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn

THOUGHT = "Let me think about which file comes next. " * 3


def change_the_system_prompt(agent, _):
    agent.system = agent.system.replace("Monday", "Tuesday")


def add_a_tool(agent, _):
    agent.options["tools"].insert(0, tool("grep", "pattern"))


def edit_a_result(agent, _):
    agent.messages[2]["content"] = "[cleared]"


def remove_an_exchange(agent, _):
    del agent.messages[1:3]


def change_the_model(agent, engine):
    agent.options["model"] = "other"
    engine.forget()  # one file answers to both names


def change_thinking(agent, _):
    agent.options["chat_template_kwargs"] = {"enable_thinking": False}


def speak_after_a_tool_loop(agent, _):
    agent.add_user("And now the tests.")


def let_another_in(agent, _):
    Agent(agent.url, agent.api, system="Another agent.", tools=[tool("ls")]).ask("Something else.")


def let_a_side_request_in(agent, _):
    Agent(agent.url, agent.api, system="Write a title.", tools=None).ask("Something else.")


def compact(*_):
    ask_to_compact()


def lose_the_cache(_, engine):
    engine.forget()


CAUSES = {
    change_the_system_prompt: 'The system prompt changed at line 2: "Today is Monday." became "Today is Tuesday."',
    add_a_tool: 'The tools changed: added "grep"',
    edit_a_result: 'An earlier message was edited: tool message 3, "f1 1 the cat',
    remove_an_exchange: 'An earlier message was removed: assistant message 2, " read {"path": "src/file1.py"}"',
    change_the_model: 'The model changed from "tiny" to "other"',
    change_thinking: "The thinking options changed",
    speak_after_a_tool_loop: "The chat template rewrote history",
    let_another_in: 'another conversation most likely took the slot: "Something else."',
    let_a_side_request_in: "a side request of the agent's most likely took the slot",
    compact: "lcs compacted",
    lose_the_cache: "the client changed nothing, and the server did not reuse it",
}


def four_clean_turns(url, api=CHAT, size=100):
    agent = Agent(url, api, system="You are a coding agent.\nToday is Monday.\nBe brief.")
    agent.ask("Go.")
    for _ in range(3):
        agent.read(size, thought=THOUGHT)
    return agent


@pytest.mark.parametrize("provoke", CAUSES)
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.live)])
def test_a_clean_run_has_no_miss_and_each_cause_is_named(keep, api, real, provoke):
    engine = keep(Llama(8192, "--cache-ram", 0) if real else StandIn(8192))
    server = keep(Scripted(engine))
    agent = four_clean_turns(keep(Proxy(server.url, LITTLE_CODER_NO_STEADY_PROMPT="1")).url, api)
    assert "\n\nNothing is wrong now" in lcs("why").stdout
    provoke(agent, engine)
    agent.read(20)
    heading, cause, remedy = lcs("why").stdout.split("\n\n")[1].splitlines()
    assert re.search(r": in turn 5, [\d.k]+ tokens read, ~", heading)
    assert remedy[:10] == "  Remedy: "
    assert CAUSES[provoke] in cause


def test_a_recurring_miss_is_added_up_and_gets_one_notice(proxy, server, state):
    agent = four_clean_turns(proxy.url, size=500)
    for _ in range(3):
        server.engine.forget()
        agent.read(100)
    assert "CH0.0%" in status()["line"]
    assert len(proxy.saying("Cache miss")) == 1
    shown = lcs("why").stdout
    lost = sum(seen.prompt for seen in server.seen[-4:-1])
    assert f"in 3 turns up to turn 7, {lost / 1000:.1f}k tokens read, ~{lost * 0.002:.0f}s" in shown
    assert "R is not growing\n  The last 3 turns" in shown
    assert not any(b"f1 20 " in path.read_bytes() for path in state.iterdir())


def test_where_the_evidence_does_not_decide_it_says_so(proxy, server):
    server.engine.routes = {"/props"}
    agent = four_clean_turns(proxy.url)
    agent.ask("And now the tests.")
    assert "The evidence does not decide" in lcs("why").stdout


def test_without_cached_counts_it_does_not_claim_a_clean_run(proxy, server):
    server.intercept = lambda handler, _: handler.send_json(
        200, CHAT.whole(Say("Hi"), 9, 0) | {"timings": {}, "usage": {}}
    )
    four_clean_turns(proxy.url)
    assert "misses cannot be seen" in lcs("why").stdout


def test_it_names_a_file_that_is_read_again_and_again(agent):
    agent.ask("Go.")
    for offset in range(4):
        paged, whole = (
            ("read", {"path": "paged.py", "offset": offset}, "x"),
            ("read", {"path": "a\x1b.py"}, filler(300)),
        )
        agent.add_calls(paged, whole).send()
    shown = lcs("why").stdout
    assert "a .py was read 4 times" in shown
    assert "paged.py" not in shown


def test_it_names_a_heavy_start_and_red_while_paused(proxy):
    agent = Agent(proxy.url, system=filler(7200))
    agent.ask("Go.")
    agent.read(20)
    shown = lcs("why").stdout
    assert "The line is red while the watchdog is paused" in shown
    assert re.search(r"tools are large\n  They are about 7\.\dk tokens of system prompt and \d+ of tools, 9\d%", shown)
