"""Where slim tools still crowd the window, the model reads only their signatures."""

import json

import pytest

from lab.agent import Agent, mcp_tools, tools_of
from lab.llama import Llama
from lab.product import Proxy, ask_to_compact, lcs
from lab.scripted import Scripted
from littlecoder_status.watchdog import prompts

SIGNATURE = 'wiki_0(path: string, mode?: "fast"|"slow") Ask wiki.'


def crowded(url, **options):
    return Agent(url, tools=tools_of("pi") + mcp_tools("wiki", 45, 10), **options).add_user("Go.")


def signatures_in(seen):
    printed = (seen.body.get("chat_template_kwargs") or {}).get("tools", [])
    return [tool["function"] for tool in printed if isinstance(tool["function"], str)]


@pytest.mark.every_api
@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.live)])
def test_the_model_reads_signatures_while_the_grammar_keeps_every_parameter(keep, server, api, is_real):
    server = keep(Scripted(keep(Llama(8192)))) if is_real else server
    agent = crowded(keep(Proxy(server.url)).url, api=api)
    agent.send()
    first = server.seen[-1]
    assert SIGNATURE in signatures_in(first)
    assert 0.28 < first.prompt / 8192 < 0.35
    for tool in api.as_chat(first.body)["tools"][4:]:
        assert set(tool["function"]["parameters"]["properties"]) == {"path", "mode"}

    agent.add_calls(("wiki_0", {"path": "home"}, "Page one.")).send()
    assert prompts.FULL_DESCRIPTION.format(name="wiki_0") in server.seen[-1].text
    assert server.seen[-1].cached >= first.prompt - 16
    [group] = [group for group in json.loads(lcs("context", "--json").stdout)["tool_groups"] if group["name"]]
    assert [(tool["name"], tool["form"]) for tool in group["tools"] if tool["called"]] == [("wiki_0", "signature")]


def test_a_summary_and_a_restart_keep_the_cache_and_the_agents_own_options(keep, proxy, server):
    agent = crowded(proxy.url, chat_template_kwargs={"preserve_thinking": True})
    agent.read(900)
    agent.read(900)
    proxy.close()
    agent.url = keep(Proxy(server.url)).url
    agent.read(100)
    assert server.seen[-1].fresh < 160
    last = server.seen[-1]
    ask_to_compact()
    agent.read(100)
    [summary] = server.of_kind("summary")
    assert summary.cached >= last.prompt - 16
    assert all(signatures_in(seen) and seen.body["chat_template_kwargs"]["preserve_thinking"] for seen in server.seen)


def test_a_template_that_cannot_print_them_gets_none_even_under_the_same_models_name(proxy, server):
    agent = crowded(proxy.url)
    agent.read(100)
    assert signatures_in(server.seen[-1])
    server.engine.prints_tools_as_json = False
    agent.read(100)
    assert not signatures_in(server.seen[-1])
    assert server.refused == []


def test_a_server_that_cannot_show_its_prompt_gets_none(proxy, server):
    server.engine.routes = {"/props"}
    crowded(proxy.url).send()
    assert "chat_template_kwargs" not in server.seen[-1].body


def test_there_are_none_where_slim_tools_are_enough(proxy, server):
    Agent(proxy.url, tools=tools_of("pi") + mcp_tools("wiki", 8, 600)).ask("Go.")
    assert proxy.saying("Shrank")
    assert "chat_template_kwargs" not in server.seen[-1].body
