"""The official Python clients and LangChain, past a compaction that is slow enough to need keep-alives."""

import json
import time

import anthropic
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from lab.agent import Agent, prose
from lab.apis import CHAT, MESSAGES, RESPONSES, Say
from lab.llama import Llama
from lab.misbehaving import a_call, only_reasoning, reasoning_loop, text_loop
from lab.product import Proxy, ask_to_compact, status, totals
from lab.scripted import Scripted
from littlecoder_status.proxy import downstream

pytestmark = pytest.mark.live


def openai_turn(url, request, stream):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client:
        if stream:
            with client.chat.completions.stream(**request) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**request).choices[0].message
    results = [{"role": "tool", "tool_call_id": call.id, "content": "One line."} for call in message.tool_calls or []]
    return [message.model_dump(exclude_none=True), *results] if results else message.content


def anthropic_turn(url, request, stream):
    with anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client:
        if stream:
            with client.messages.stream(**request) as events:
                blocks = events.get_final_message().content
        else:
            blocks = client.messages.create(**request).content
    results = [
        {"type": "tool_result", "tool_use_id": b.id, "content": "One line."} for b in blocks if b.type == "tool_use"
    ]
    return (
        [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}] if results else blocks[0].text
    )


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("api", "turn"), [(CHAT, openai_turn), (MESSAGES, anthropic_turn)], ids=["openai", "anthropic"]
)
def test_a_client_goes_past_a_compaction(keep, monkeypatch, api, turn, stream):
    monkeypatch.setattr(downstream, "HURRIED_SECONDS", 0.05)
    server = keep(Scripted(keep(Llama(4096))))
    # The model writes at length, which only a summary can shrink.
    server.script.extend(Say(prose(500), [(f"call_{n}", "read", {"path": f"{n}.py"})], "Next.") for n in range(7))
    server.intercept = lambda _, seen: seen.kind == "summary" and time.sleep(0.2)
    proxy = keep(Proxy(server.url))
    request = Agent(proxy.url, api, stream=None).add_user("Go.").body
    for tool in request["tools"] * (api is CHAT):
        tool["function"]["strict"] = True  # the client's stream helper wants that
    while isinstance(added := turn(proxy.url, request, stream), list):
        request["messages"] += added
    [summary] = server.of_kind("summary")
    assert added == "All done."
    assert server.refused == []
    assert status()["compactions"] == 1
    turn_before = server.seen[server.seen.index(summary) - 1]
    assert summary.cached / turn_before.prompt >= 0.99
    assert totals() == server.totals()


def langchain_call(url, api, agent):
    options = {"model": "tiny", "api_key": "none", "max_retries": 0}
    if api is MESSAGES:
        model = ChatAnthropic(base_url=url, **options)
    else:
        model = ChatOpenAI(base_url=f"{url}/v1", use_responses_api=api is RESPONSES, **options)
    messages = [{"role": "system", "content": agent.system}, *agent.messages]
    first, *rest = model.bind_tools(agent.options["tools"]).stream(messages)
    [call] = sum(rest, first).tool_calls
    return call["name"], call["args"]


def official_call(url, api, agent):
    request = {key: value for key, value in agent.body.items() if key != "stream"}
    if api is MESSAGES:
        with anthropic.Anthropic(base_url=url, api_key="none") as client, client.messages.stream(**request) as events:
            call = events.get_final_message().content[-1]
        return call.name, call.input
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        if api is RESPONSES:
            with client.responses.stream(**request) as events:
                call = events.get_final_response().output[-1]
        else:
            for tool in request["tools"]:
                tool["function"]["strict"] = True
            with client.chat.completions.stream(**request) as events:
                call = events.get_final_completion().choices[0].message.tool_calls[0].function
    return call.name, json.loads(call.arguments)


@pytest.mark.every_api
@pytest.mark.parametrize("call_through", [official_call, langchain_call])
def test_a_call_survives_the_wait_for_a_summary(agent, proxy, server, api, monkeypatch, call_through):
    monkeypatch.setattr(downstream, "HURRIED_SECONDS", 0.02)
    server.intercept = lambda _, seen: seen.kind == "summary" and time.sleep(0.2)
    agent.add_user("Go.").add_reads(900).read(900)
    ask_to_compact()
    server.script.append(Say(calls=[("call_next", "read", {"path": "next.py"})]))
    assert call_through(proxy.url, api, agent.add_reads(10)) == ("read", {"path": "next.py"})
    assert server.kinds == ["turn", "summary", "turn"]


@pytest.mark.every_api
@pytest.mark.parametrize("call_through", [official_call, langchain_call])
@pytest.mark.parametrize("mishap", [reasoning_loop, text_loop, only_reasoning, Say])
def test_a_client_takes_a_rescued_reply_for_one(agent, proxy, server, api, call_through, mishap):
    server.script += [mishap(), a_call(text="Reading it.")]
    assert call_through(proxy.url, api, agent.add_user("Go.")) == ("read", {"path": "a.py"})
