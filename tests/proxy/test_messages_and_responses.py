"""What is particular to Messages and Responses. test_dialect_contract.py has what all three APIs must do."""

import pytest

from lab.agent import Agent, client, filler, send_items
from lab.apis import MESSAGES, RESPONSES, Say, event
from lab.product import lcs, status, totals


def test_cache_writes_are_metered(proxy, server):
    usage = {
        "input_tokens": 100,
        "cache_read_input_tokens": 700,
        "cache_creation_input_tokens": 200,
        "output_tokens": 1,
    }
    events = [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 24}},
        {"type": "message_stop"},
    ]
    server.intercept = lambda handler, _: handler.send_events(map(event, events))
    Agent(proxy.url, MESSAGES).ask("Go.")
    assert status()["line"] == "↑100 ↓24 R700 W200 CH70.0% 12.5%/8.2k (auto)  tiny"


def test_count_tokens_counts_what_the_model_would_get(proxy, server):
    agent = Agent(proxy.url, MESSAGES)
    agent.add_user("Go.").read(5500)
    agent.read(1500)
    before = status()
    counted = client().post(f"{proxy.url}/v1/messages/count_tokens?beta=true", json=agent.body).json()
    assert counted == {"input_tokens": server.seen[-1].prompt}
    assert before["compactions"] == 1
    assert status() == before


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_errors_are_in_anthropics_shape(proxy, server, path):
    server.close()
    sent = [{"content": "{"}, {"json": {}, "headers": {"Origin": "null"}}, {"json": {}}]
    errors = [client().post(proxy.url + path, **request).json() for request in sent]
    assert {error["type"] for error in errors} == {"error"}
    assert [error["error"]["type"] for error in errors] == ["invalid_request_error", "permission_error", "api_error"]


def test_claude_codes_changing_block_does_not_reach_the_model(proxy, server):
    agent = Agent(proxy.url, MESSAGES)
    for n in range(2):
        agent.system = [
            {"type": "text", "text": text} for text in (f"x-anthropic-billing-header: cch={n};", "Be brief.")
        ]
        agent.ask("Go.")
    assert server.seen[1].cached == server.seen[0].prompt


def test_a_trim_keeps_all_else_in_its_message(proxy, server):
    server.engine.read = lambda *_: (200, (1, 0))
    body = Agent(proxy.url, MESSAGES).add_user("Go.").add_reads(10, 9000).body
    small, large = body["messages"][-1]["content"]
    image, reminder = {"type": "image", "source": {}}, {"type": "text", "text": "<system-reminder>Hm</system-reminder>"}
    large |= {"is_error": True, "content": [{"type": "text", "text": filler(9000)}, image]}
    body["messages"][-1]["content"].append(reminder)
    client().post(proxy.url + MESSAGES.path, json=body)
    first, cut, last = server.seen[-1].body["messages"][-1]["content"]
    assert first == small
    assert last == reminder
    assert cut["is_error"] is True
    assert cut["content"][1] == image
    assert "[Only the first 30 lines" in cut["content"][0]["text"]


@pytest.mark.parametrize("stream", [True, False])
def test_a_chain_of_responses_is_metered_as_one_conversation(proxy, server, stream):
    body = {"model": "tiny", "stream": stream, "input": "Go.", "reasoning": {"effort": "low"}}
    for more in ("More.", "And more.", ""):
        assert "All done." in client().post(f"{proxy.url}/v1/responses", json=body).text
        assert server.seen[-1].asked == body
        body = body | {"input": more, "previous_response_id": "resp_1"}
    assert totals() == server.totals()
    assert status()["line"].endswith("%/8.2k  tiny • low")
    assert "only meters" in lcs("compact", expect=1).stderr


def test_unknown_items_and_encrypted_reasoning_pass_through_an_edit(proxy, server):
    body = Agent(proxy.url, RESPONSES).add_user("Go.").add_reads(9000).body
    strange = [{"type": "reasoning", "summary": [], "encrypted_content": "xyz"}, {"type": "web_search_call", "id": "w"}]
    body["input"][1:1] = strange
    client().post(proxy.url + RESPONSES.path, json=body)
    assert server.seen[-1].body["input"][:-1] == body["input"][:-1]
    assert "[Only the first 30 lines" in server.seen[-1].text


@pytest.mark.parametrize("result_kind", ["local_shell_call_output", "function_call_output"])
def test_calls_of_other_kinds_count_as_calls(proxy, server, result_kind):
    def answer(handler, seen):
        size = len(seen.raw) // 3
        if size > 8192:
            return handler.send_json(400, {"error": {"message": "request exceeds the available context size"}})
        return handler.send_json(200, RESPONSES.whole(Say("Fine, so far as it goes."), size, 0))

    server.intercept, server.engine.routes = answer, {"/props"}
    items = [{"role": "user", "content": "Go."}]
    for n in range(12):
        call = {"type": "local_shell_call", "call_id": f"call_{n}", "action": {"command": ["cat", f"{n}.py"]}}
        items += [call, {"type": result_kind, "call_id": f"call_{n}", "output": filler(900, f"out{n}")}]
        send_items(proxy, items)
        assert server.seen[-1].body["input"][-2:] == items[-2:]
    assert status()["compactions"] >= 1
