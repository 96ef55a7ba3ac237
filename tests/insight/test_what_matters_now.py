"""`lcs why` names causes, the costliest first, and credits lcs only with what it did."""

import re
import threading

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import RESPONSES, Say
from lab.product import Proxy, ask_to_compact, conversations, eventually, lcs, status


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
    first, second = headings()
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


@pytest.mark.every_api
def test_the_speed_is_the_servers_own_or_unknown(agent, api):
    agent.ask("Go.")
    reading, writing = (500, 40) if api.name == "chat" else (None, None)
    assert (status()["reading_tokens_per_second"], status()["writing_tokens_per_second"]) == (reading, writing)
    shown = f"speed: reading {reading or '?'} tok/s, writing {writing or '?'} tok/s."
    assert shown in lcs("why").stdout
    assert shown in lcs("report", "--output", "-").stdout


@pytest.mark.parametrize(
    ("is_llamacpp", "shown"), [(True, "40 tok/s, read 500 tok/s"), (False, "? tok/s, read ? tok/s")]
)
def test_the_speed_is_on_the_line_while_a_reply_is_under_way(agent, server, is_llamacpp, shown):
    def slowly(seen):
        for event in seen.api.stream(seen.body, Say("Hello there."), 100, 0):
            yield event
            if b"Hello" in event:
                lines.append(eventually(lambda: "writing" in (line := status()["line"]) and line))

    lines = []
    server.engine.routes = server.engine.routes if is_llamacpp else set()
    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_events(slowly(seen))
    agent.ask("Go.")
    assert f" · writing {shown}  " in lines[0]
    assert "tok/s" not in status()["line"]


def test_a_fold_is_no_mend_and_the_summary_command_shows_its_handover(agent, proxy, server):
    agent.ask("Task 0.")
    for number in range(1, 5):
        agent.read(1800)
        agent.ask(f"Task {number}.")
    assert proxy.saying("folding")
    assert "Mended" not in lcs("log").stdout
    shown = lcs("summary")
    assert server.seen[-1].messages[1]["content"].startswith(shown.stdout.strip())
    assert "has no summary" in shown.stderr
    assert "has no summary" in lcs("summary", "--edit", expect=1).stderr


@pytest.mark.parametrize("wording", ["Generate a concise, single-line task title of", "Please write a short title for"])
def test_a_title_request_under_the_agents_own_system_prompt_is_a_side_request(proxy, wording):
    schema = {"format": {"type": "json_schema", "schema": {"properties": {"title": {}}}}}
    Agent(proxy.url, RESPONSES, headers={"session-id": "a"}, tools=[], text=schema).ask(f"{wording}: Say hello.")
    Agent(proxy.url, RESPONSES, headers={"session-id": "b"}).as_("codex").ask("Say hello.")
    assert [(row["title"], row["side_requests"]) for row in conversations()] == [("Say hello.", 1)]
