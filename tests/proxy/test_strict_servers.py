"""Shapes of request that only some templates, servers and clients refuse."""

import json
import time
from itertools import pairwise

import pytest

from lab.agent import Agent, client, filler
from lab.apis import RESPONSES, Say, text_of
from lab.product import ask_to_compact, lcs, status
from littlecoder_status.proxy import downstream
from littlecoder_status.watchdog import prompts

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}


def refusing(server, is_refused, code=400, message="Jinja Exception: roles must alternate"):
    refusals = []

    def intercept(handler, seen):
        if not is_refused(seen):
            return False
        refusals.append(seen)
        return handler.send_json(code, {"error": {"message": message}})

    server.intercept = intercept
    return refusals


def has_words_after_a_result(seen):
    return ("tool", "user") in pairwise(message["role"] for message in seen.messages)


@pytest.mark.every_api
@pytest.mark.parametrize("code", [400, 500])
def test_a_user_turn_straight_after_a_result_is_mended_where_it_is_refused(agent, server, code):
    refusals = refusing(server, has_words_after_a_result, code)
    agent.add_user("Go.").add_reads(900).messages.append({"role": "user", "content": "Stop, use tabs."})
    agent.send()
    mended = server.seen[-1].messages
    assert text_of(mended[-1]["content"]).endswith(f"{prompts.USER_THEN_WROTE}\nStop, use tabs.")
    agent.read(900)
    assert server.seen[-1].messages[: len(mended)] == mended
    ask_to_compact()
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert len(refusals) == 1
    assert "a user turn straight after a result" in lcs("log").stdout


def test_a_mend_that_did_not_help_is_not_kept(agent, server):
    refusing(server, lambda _: True, message="Unknown option")
    agent.add_user("Go.").add_reads(10).messages.append({"role": "user", "content": "Stop."})
    assert "Unknown option" in agent.send(expect=400).text
    refusing(server, lambda _: False)
    agent.send()
    assert server.seen[-1].asked == agent.body
    assert "Mended" not in lcs("log").stdout


def respond(proxy, items):
    body = {"model": "tiny", "input": items, "tools": [{"type": "function", "name": "read", "parameters": {}}]}
    answer = client().post(proxy.url + RESPONSES.path, json=body)
    assert answer.status_code == 200, answer.text


@pytest.mark.parametrize("takes_images", [True, False])
def test_an_image_in_a_result_follows_it_or_is_named(proxy, server, takes_images):
    def is_refused(seen):
        places = [item.get("output") if takes_images else item for item in seen.body["input"]]
        return "input_image" in json.dumps(places)

    refusing(server, is_refused, message="Output of tool call should be 'Input text'")
    call = {"type": "function_call", "call_id": "call_1", "name": "read", "arguments": "{}"}
    output = [{"type": "input_text", "text": "a.png"}, IMAGE]
    result = {"type": "function_call_output", "call_id": "call_1", "output": output}
    respond(proxy, [{"role": "user", "content": "Look."}, call, result])
    last = server.seen[-1].body["input"][-1]
    if takes_images:
        assert last["content"] == [{"type": "input_text", "text": prompts.IMAGE_OF_A_RESULT}, IMAGE]
    else:
        assert last["output"] == f"a.png\n{prompts.IMAGE_LEFT_OUT}"


def test_a_summary_that_uses_up_its_limit_is_not_used_whatever_the_server_calls_it(proxy, server):
    agent = Agent(proxy.url, RESPONSES).add_user("Go.").add_reads(900)
    usual = server.reply
    server.reply = lambda seen: Say("Half a", length=seen.limit) if seen.kind == "summary" else usual(seen)
    agent.read(900)
    ask_to_compact()
    agent.read(10)
    assert proxy.saying("did not finish it")
    assert "Half a" not in server.seen[-1].text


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
        respond(proxy, items)
        assert server.seen[-1].body["input"][-2:] == items[-2:]
    assert status()["compactions"] >= 1


def test_a_stream_that_waits_for_a_summary_has_one_role_and_one_id(agent, server, monkeypatch):
    monkeypatch.setattr(downstream, "HURRIED_SECONDS", 0.01)
    server.intercept = lambda _, seen: seen.kind == "summary" and time.sleep(0.1)
    agent.add_user("Go.").add_reads(900).read(900)
    ask_to_compact()
    chunks = [json.loads(line[6:]) for line in agent.read(10).text.splitlines() if line.startswith("data: {")]
    roles = [choice["delta"].get("role") for chunk in chunks for choice in chunk["choices"]]
    assert roles == ["assistant"] + [None] * (len(roles) - 1)
    assert len({chunk["id"] for chunk in chunks}) == 1
