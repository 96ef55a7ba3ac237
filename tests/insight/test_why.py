"""`lcs why`: it names causes, the costliest first, and credits lcs only with what it did."""

import re
import threading

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import CHAT, RESPONSES, Say
from lab.llama import Llama
from lab.product import Proxy, ask_to_compact, conversations, eventually, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn
from lab.steering import CORRECTED, edit_summary, summarise_wrongly
from littlecoder_status.insight.time_spent import time_spent
from littlecoder_status.store.events import Event, EventKind
from littlecoder_status.store.records import Response
from littlecoder_status.watchdog.meter import Usage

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
    assert "\n\nNo cache miss has lately" in lcs("why").stdout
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


def headings():
    return [block.splitlines()[0] for block in lcs("why").stdout.split("\n\nThe run took")[0].split("\n\n")[1:]]


def refuse_with(server, code, message):
    server.intercept = lambda handler, _: handler.send_json(code, {"error": {"message": message}})


def test_after_a_long_day_it_leads_with_the_costliest_cause_and_leaves_out_what_is_cured(agent, server):
    agent.add_user("Go.").read(1000)
    refuse_with(server, 401, "Bad key")
    agent.read(10, expect=401)
    server.intercept = lambda *_: False
    agent.options["tools"].append(tool("grep"))
    for _ in range(22):
        agent.read(10)
    agent.messages[-1]["content"] = "A change that costs a few tokens."
    agent.read(10)
    agent.options["chat_template_kwargs"] = {"enable_thinking": False}
    agent.read(10)
    for _ in range(3):
        server.engine.forget()
        agent.read(10)
        agent.read(10)
    first, second, incidents = headings()
    assert incidents == "Incidents:"
    assert first.startswith("The server did not reuse its cache: in 3 turns up to turn 30, ")
    assert second.startswith("The model or its options changed: in turn 25, ")
    assert lcs("why").stdout.count("Remedy:") == 2


def test_a_side_request_that_keeps_a_message_waiting_is_named_with_its_switch(agent, server):
    agent.as_("qwen-code").add_user("Go.").read(3000)
    helper = agent.fork(system="You extract memories.", options=agent.options | {"tools": [tool("save")]})
    side = threading.Thread(target=helper.ask, args=["Extract."])
    message_has_come = threading.Event()

    def one_at_a_time(_, seen):
        if "Extract." in seen.text:
            message_has_come.wait(20)
        else:
            message_has_come.set()
            side.join()
            server.engine.slot = cached  # as --cache-ram brings it back

    cached = server.engine.slot
    server.intercept = one_at_a_time
    side.start()
    eventually(lambda: "Extract." in server.seen[-1].text)
    agent.ask("And now?")
    shown = lcs("why").stdout
    assert re.search(r"The agent made side requests: in turn 2, 3\.\dk tokens read", shown)
    assert '"enableManagedAutoMemory": false' in shown


def test_a_card_that_comes_and_goes_is_not_blamed_for_a_compaction(agent):
    plain = agent.system = filler(300, "rule")
    agent.add_user("Go.").read(1500)
    for system in (f"{plain}\n\n## A card\nUse the edit tool.", f"{plain}\n"):
        agent.system = system
        agent.read(1500)
    ask_to_compact()
    agent.read(10)
    assert [heading.partition(":")[0] for heading in headings()] == ["lcs compacted"]


def test_a_change_of_blank_lines_is_called_that(keep, server):
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_NO_STEADY_PROMPT="1")).url).add_user("Go.")
    agent.read(1000)
    agent.system += "\n\n"
    agent.read(10)
    assert "The system prompt changed at a blank line." in lcs("why").stdout


def test_a_resume_is_a_cause(keep, agent, proxy, server):
    agent.add_user("Go.").read(1000)
    proxy.close()
    server.engine.forget()
    agent.url = keep(Proxy(server.url)).url
    agent.ask("Go on.")
    assert headings()[0].startswith("The conversation was resumed: in turn 2")


def test_a_restart_of_the_server_is_a_cause(agent, server):
    agent.add_user("Go.").read(1000)
    refuse_with(server, 503, "Loading model")
    agent.ask("Go on.", expect=503)
    server.intercept = lambda *_: False
    server.engine.forget()
    agent.send()
    assert headings()[0].startswith("The server restarted: in turn 2")


@pytest.mark.parametrize(
    ("profile", "setting"),
    [
        ("pi", '"compaction": {"enabled": false}'),
        ("codex", "model_auto_compact_token_limit"),
        ("goose", "its settings"),
    ],
)
def test_under_serve_an_agent_that_compacts_by_itself_gets_the_setting_to_paste(agent, proxy, server, profile, setting):
    agent.as_(profile).headers["x-session-id"] = "one"
    agent.add_user("Go.").add_reads(500, 500).read(500)
    Agent(proxy.url, system="You are a context summarization assistant.", tools=None).ask(filler(7000))
    agent.messages[:] = [{"role": "user", "content": "Here is a summary of our work."}]
    agent.send()
    [advice] = proxy.saying("by itself. To leave that to lcs")
    assert setting in advice
    assert advice in lcs("why").stdout
    assert not proxy.saying("Paused")


def test_the_servers_own_cache_is_not_credited_to_lcs(agent):
    agent.add_user("Go.").read(3000)
    agent.read(10)
    assert "saved" not in lcs("usage").stdout
    assert lcs("why").stdout.endswith("What lcs did:\n  It had nothing to compact or to read ahead.\n")


def test_what_lcs_did_agrees_with_what_the_server_saw(agent, server):
    agent.ask("Go.")
    alone = []
    for _ in range(10):
        agent.read(1500)
        alone.append(len(server.engine.tokens(agent.body)))
    ask_to_compact()
    agent.read(10)
    alone.append(len(server.engine.tokens(agent.body)))
    too_large, compactions, kept_out, cost = lcs("why").stdout.partition("What lcs did:\n")[2].splitlines()
    assert f" {sum(size >= 8192 for size in alone)} of 12 requests would not have fitted" in too_large
    assert (
        compactions
        == f"  It made {status()['compactions']} compactions, {status()['compactions'] - 1} without a summary."
    )
    thousands = float(re.search(r"about ([\d.]+)k", kept_out)[1])
    assert thousands * 1000 == pytest.approx(alone[-1] - server.seen[-1].prompt, rel=0.25)
    assert "for 1 summary and " in cost


@pytest.mark.idle
def test_tokens_that_were_read_ahead_are_counted(agent, proxy, server):
    agent.add_user("Go.").read(300, thought="Hm. " * 50)
    proxy.finish_idle_work()
    assert f"read {server.of_kind('idle')[0].fresh} tokens ahead" in lcs("why").stdout


@pytest.mark.parametrize("wording", ["Generate a concise, single-line task title of", "Please write a short title for"])
def test_a_title_request_under_the_agents_own_system_prompt_is_a_side_request(proxy, wording):
    schema = {"format": {"type": "json_schema", "schema": {"properties": {"title": {}}}}}
    Agent(proxy.url, RESPONSES, headers={"session-id": "a"}, tools=[], text=schema).ask(f"{wording}: Say hello.")
    Agent(proxy.url, RESPONSES, headers={"session-id": "b"}).as_("codex").ask("Say hello.")
    assert [(row["title"], row["side_requests"]) for row in conversations()] == [("Say hello.", 1)]


def test_a_compaction_just_after_a_restart_is_named_as_the_cause_of_its_miss(keep, proxy, server):
    agent = Agent(proxy.url).add_user("Go.")
    agent.read(1000)
    proxy.close()
    ask_to_compact()
    agent.url = keep(Proxy(server.url)).url
    agent.ask("More.")
    assert "lcs compacted the earlier history" in lcs("why").stdout


def test_a_refusal_comes_first_in_why_and_is_in_the_report(agent, server):
    agent.ask("Go.")
    server.intercept = lambda handler, _: handler.send_json(400, {"error": {"message": "Unknown role."}})
    agent.read(10, expect=400)
    first = lcs("why").stdout.split("\n\n")[1]
    assert first.startswith("Turn 2: no reply\n  The server answered 400: Unknown role. Look at the server's log")
    assert '<rect class="refusal"' in lcs("report", "--output", "-").stdout
    assert "the server answered 400" in status()["line"]


def test_all_of_a_runs_time_is_accounted_for():
    def response(kind, start, seconds, awaits_tools=None):
        return Response(1, kind, 8192, 80, Usage(prompt_ms=2000), start + seconds, seconds, awaits_tools)

    responses = [
        response("turn", 0, 10, awaits_tools=True),
        response("summary", 40, 20),
        response("turn", 60, 5, awaits_tools=False),
        response("idle", 70, 9),
        response("turn", 175, 5),
    ]
    spent = time_spent(responses, [Event(2, EventKind.MISS, "", 500, 1.5, cause="compaction")])
    assert spent == {"reading": 4.5, "writing": 14, "compacting": 21.5, "tools": 30, "the user": 110}


@pytest.mark.parametrize(
    ("wrapped", "remedy"),
    [
        ({"command": "aider", "metered_only": True}, "/add the files at the start"),
        ({"command": "pi"}, "a rewind, or a rewrite"),
        (None, "Switch off the agent's own pruning"),
    ],
)
def test_the_remedy_fits_the_agent(keep, server, wrapped, remedy):
    agent = Agent(keep(Proxy(server.url, wrapped)).url).add_user("Go.").add_reads(500)
    agent.read(500)
    agent.messages[2]["content"] = "Other files."
    agent.read(10)
    assert remedy in lcs("why").stdout


def test_when_aiders_files_do_not_fit_they_are_named(keep, server):
    proxy = keep(Proxy(server.url, {"command": "aider", "metered_only": True}))
    Agent(proxy.url, tools=None).add_user(f"I have *added these files to the chat*\n{filler(9000)}").ask(
        "Hi", expect=400
    )
    assert proxy.saying("/drop some of them")


def test_a_heavy_start_names_the_largest_tools(proxy, server):
    server.engine.window = 4096
    server.engine.prints_tools_as_json = False  # or a signature would make it light
    Agent(proxy.url, tools=[tool("read"), tool("browser", *map(str, range(80)))]).ask("Go.")
    assert re.search(r"The largest tools are browser \(1\.\dk\), read \(\d+\)\.\n", lcs("why").stdout)


@pytest.mark.parametrize("command", ["lcs summary --edit", "lcs compact --undo"])
def test_why_names_the_command_that_cost_the_cache(agent, server, tmp_path, command):
    summarise_wrongly(agent, server)
    agent.read(2000)
    if command == "lcs summary --edit":
        edit_summary(tmp_path, CORRECTED)
    else:
        lcs("compact", "--undo")
    agent.ask("And now?")
    why = " ".join(lcs("why").stdout.split())
    assert "own pruning" not in why
    assert command in why
