"""Tools that crowd the window are shrunk, and stay as callable as they were."""

import pytest

from lab.agent import Agent, filler, mcp_tools, tools_of
from lab.product import Proxy, ask_to_compact, lcs
from littlecoder_status.watchdog import prompts

HEADING = prompts.FULL_DESCRIPTION.format(name="wiki_0")
SENTENCES = ("Ask wiki.", "Ask mail.", "Ask chat.")


def crowded(url, **options):
    own = tools_of("pi")
    own[0]["function"]["description"] = "Read a file. " + filler(200, "advice")
    return Agent(url, tools=own + mcp_tools("wiki", 1, 600) + mcp_tools("mail", 7), **options)


def functions_in(seen):
    return {tool["function"]["name"]: tool["function"] for tool in seen.api.as_chat(seen.body)["tools"]}


def slim_names(seen):
    return [name for name, function in functions_in(seen).items() if function["description"] in SENTENCES]


def call_the_wiki(agent, result="Page one."):
    agent.add_calls(("wiki_0", {"path": result}, result)).send()


@pytest.mark.every_api
def test_the_largest_tools_are_shrunk_until_the_opening_takes_a_third(proxy, server, api):
    agent = crowded(proxy.url, api=api)
    agent.ask("Go.")
    seen = server.seen[-1]
    assert 0.26 < seen.prompt / 8192 < 0.35
    functions = functions_in(seen)
    assert [*functions] == [tool["function"]["name"] for tool in agent.options["tools"]]
    assert "advice 1" in functions["read"]["description"]
    assert functions["wiki_0"]["description"] == "Ask wiki."
    assert functions["wiki_0"]["parameters"] == {
        "type": "object",
        "properties": {"path": {"type": "string"}, "mode": {"type": "string", "enum": ["fast", "slow"]}},
        "required": ["path"],
    }
    assert 1 < len(slim_names(seen)) < 8


@pytest.mark.every_api
def test_a_small_opening_goes_on_untouched(proxy, server, api):
    agent = Agent(proxy.url, api, tools=tools_of("pi") + mcp_tools("wiki", 3))
    agent.ask("Go.")
    assert server.seen[-1].body["tools"] == agent.body["tools"]
    assert not proxy.saying("Shrank")


def test_no_prose_goes_where_the_lossless_step_is_enough(proxy, server):
    tools = mcp_tools("wiki", 2)
    tools[0]["function"]["parameters"]["$defs"] = {"unused": {"description": filler(3000)}}
    Agent(proxy.url, tools=tools).ask("Go.")
    assert server.seen[-1].prompt < 8192 / 3
    assert not slim_names(server.seen[-1])


def test_a_tool_that_is_not_understood_goes_on_as_it_came(proxy, server):
    agent = crowded(proxy.url)
    odd = mcp_tools("chat", 2, 700)
    odd[0]["function"]["parameters"]["properties"]["path"] = "a string"
    odd[1]["function"]["parameters"] = None
    agent.options["tools"] += odd
    agent.ask("Go.")
    assert server.seen[-1].body["tools"][-2:] == odd


def test_a_function_without_parameters_is_shrunk_and_a_free_form_tool_is_not(proxy, server):
    agent = crowded(proxy.url)
    prose = "Ask chat. " + filler(700)
    free_form = {"type": "custom", "name": "patch_it", "description": prose}
    agent.options["tools"] += [{"type": "function", "function": {"name": "goal", "description": prose}}, free_form]
    agent.ask("Go.")
    slim = {"type": "function", "function": {"name": "goal", "description": "Ask chat."}}
    assert server.seen[-1].body["tools"][-2:] == [slim, free_form]


@pytest.mark.every_api
def test_only_the_first_result_brings_the_full_description_and_the_cache_holds(proxy, server, api):
    agent = crowded(proxy.url, api=api).add_user("Go.")
    agent.send()
    call_the_wiki(agent)
    result = server.seen[-1].messages[-1]["content"]
    assert result.startswith("Page one.")
    assert f"{HEADING}\nAsk wiki. More on wiki_0:\n{filler(600, 'hint')}\n- mode: Slow is safer." in result
    call_the_wiki(agent, "Page two.")
    assert server.seen[-1].text.count(HEADING) == 1
    assert server.seen[-1].fresh < 60
    assert "Gave the model the full description of wiki_0" in lcs("log").stdout


def test_the_description_comes_again_once_a_compaction_has_taken_it_away(proxy, server):
    agent = crowded(proxy.url).add_user("Go.")
    call_the_wiki(agent)
    for _ in range(5):
        agent.explain(900)
    assert HEADING not in server.seen[-1].text
    call_the_wiki(agent, "Page two.")
    assert HEADING in server.seen[-1].messages[-1]["content"]


def test_a_recall_gives_the_description_of_a_tool_that_was_never_called(proxy, server):
    agent = crowded(proxy.url).add_user("Go.")
    agent.add_calls(("bash", {"command": "lcs recall wiki_0"}, "")).send()
    assert "More on wiki_0" in server.seen[-1].messages[-1]["content"]


def test_the_user_is_told_once_and_the_tools_stay_the_same_after_a_restart(keep, proxy, server):
    agent = crowded(proxy.url).add_user("Go.")
    for _ in range(3):
        agent.read(100)
    [notice] = proxy.saying("Shrank")
    assert "Shrank 8 of the 12 tools" in notice
    proxy.close()
    restarted = keep(Proxy(server.url))
    agent.url = restarted.url
    agent.read(100)
    assert server.seen[-1].fresh < 160
    assert not restarted.saying("Shrank")
    assert lcs("log").stdout.count("Shrank") == 1


def test_a_system_prompt_that_grows_changes_the_tools_only_at_the_next_compaction(proxy, server):
    agent = crowded(proxy.url).add_user("Go.")
    agent.read(900)
    before = slim_names(server.seen[-1])
    agent.system += "\n" + filler(400, "rule")
    agent.read(900)
    assert slim_names(server.seen[-1]) == before
    ask_to_compact()
    agent.read(100)
    [summary] = server.of_kind("summary")
    assert slim_names(summary) == before
    assert len(slim_names(server.seen[-1])) > len(before)


def test_an_mcp_server_that_comes_and_goes_in_mid_run(proxy, server):
    agent = Agent(proxy.url, tools=tools_of("pi")).add_user("Go.")
    agent.read(100)
    agent.options["tools"] += mcp_tools("chat", 9)
    agent.read(100)
    assert slim_names(server.seen[-1])
    del agent.options["tools"][6:]
    agent.read(100)
    assert server.seen[-1].body["tools"] == agent.options["tools"]
    assert "The tools go on whole again." in lcs("log").stdout


def test_a_server_that_cannot_count_gets_slim_tools_too(proxy, server):
    server.engine.routes = {"/props"}
    crowded(proxy.url).ask("Go.")
    assert "wiki_0" in slim_names(server.seen[-1])


def test_the_switch_leaves_every_tool_whole(keep, server):
    agent = crowded(keep(Proxy(server.url, LITTLE_CODER_NO_SLIM_TOOLS="1")).url).add_user("Go.")
    call_the_wiki(agent)
    assert server.seen[-1].body["tools"] == agent.options["tools"]
    assert HEADING not in server.seen[-1].text


def test_without_a_steady_prompt_the_tools_are_still_steady_and_the_prompt_is_not_stored(keep, server, state):
    proxy = keep(Proxy(server.url, LITTLE_CODER_NO_STEADY_PROMPT="1"))
    agent = crowded(proxy.url, system="Keep this private.").add_user("Go.")
    agent.read(100)
    agent.read(100)
    assert slim_names(server.seen[-1])
    assert server.seen[-1].fresh < 160
    proxy.close()
    assert not any(b"Keep this private." in file.read_bytes() for file in state.iterdir() if file.is_file())


@pytest.mark.every_api
def test_a_shrunken_tool_shows_its_values_before_its_first_call(proxy, server, api):
    agent = crowded(proxy.url, api=api)
    [wiki] = [tool["function"] for tool in agent.options["tools"] if tool["function"]["name"] == "wiki_0"]
    wiki["description"] += "\n\nSpaces:\n- ops: Runbooks. They are old.\n- dev: Designs."
    agent.ask("Go.")
    agent.read(20)
    for seen in server.of_kind("turn"):
        assert functions_in(seen)["wiki_0"]["description"] == "Ask wiki. [ops: Runbooks.] [dev: Designs.]"


@pytest.mark.every_api
def test_the_same_tools_in_another_order_keep_the_cache(proxy, server, api):
    agent = crowded(proxy.url, api=api)
    agent.ask("Go.")
    agent.read(200)
    before = server.seen[-1]
    agent.options["tools"] = agent.options["tools"][::-1]
    agent.read(20)
    assert server.seen[-1].body["tools"] == before.body["tools"]
    assert server.seen[-1].cached >= before.prompt - 16
    assert "Kept the tools in the order" in lcs("log").stdout
