"""No refusal lasts for ever because of something in the history."""

import json

import pytest

from lab.agent import Agent, client, with_an_image
from lab.apis import RESPONSES
from lab.llama import Llama
from lab.product import Proxy, ask_to_compact, lcs
from lab.scripted import Scripted
from littlecoder_status.watchdog import prompts

NO_VISION = "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"
NOTES = (prompts.ATTACHMENT_REFUSED, prompts.IMAGE_LEFT_OUT)


def refusing(server, part, code, message):
    def intercept(handler, seen):
        is_refused = part(seen) if callable(part) else part.encode() in seen.raw
        return is_refused and handler.send_json(code, {"error": {"message": message}})

    server.intercept = intercept


def add_an_image(agent, source, data="IMAGE"):
    if source == "pasted":
        return agent.add_user(with_an_image("What is this?", data))
    return agent.add_calls(("read", {"path": f"{data}.png"}, with_an_image("An image.", f"{data}+")))


@pytest.mark.every_api
@pytest.mark.parametrize("source", ["pasted", "a tool"])
@pytest.mark.parametrize(
    ("code", "message"),
    [(500, NO_VISION), (404, "Only 'text' content type is supported."), (400, "tiny is not a multimodal model")],
)
def test_a_server_without_vision_gets_a_note_in_the_place_of_each_image(agent, proxy, server, source, code, message):
    refusing(server, "base64", code, message)
    agent.ask("Go.")
    add_an_image(agent, source, "ONE").send()
    first = server.seen[-1]
    add_an_image(agent, source, "TWO").send()
    assert sum(map(server.seen[-1].text.count, NOTES)) == 2
    assert server.seen[-1].messages[: len(first.messages)] == first.messages
    assert len(proxy.saying("cannot take an attachment")) == 1
    ask_to_compact()
    agent.read(10)
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


@pytest.mark.live
@pytest.mark.every_api
def test_the_real_server_takes_images_and_half_an_emoji_once_they_are_mended(keep, api):
    server = keep(Scripted(keep(Llama(8192))))
    agent = Agent(keep(Proxy(server.url)).url, api).add_user(with_an_image("Look."))
    add_an_image(agent, "a tool").add_calls(("bash", {"command": "echo \ud83d"}, "done \ud83d"))
    agent.send()
    assert server.refused == []
    assert sum(map(server.seen[-1].text.count, NOTES)) == 2


def test_a_server_that_says_it_has_no_vision_is_not_tried_and_one_that_gains_it_gets_the_image(agent, server):
    server.routes["/props"] = {"n_ctx": 8192, "modalities": {"vision": False, "audio": False}}
    add_an_image(agent, "pasted").send()
    server.routes["/props"]["modalities"]["vision"] = True
    agent.read(10)
    assert [b"base64" in seen.raw for seen in server.of_kind("turn")] == [False, True]


def test_another_model_is_given_the_image_again(agent, server):
    refusing(server, lambda seen: seen.body["model"] == "tiny" and b"base64" in seen.raw, 500, NO_VISION)
    add_an_image(agent, "pasted").send()
    agent.options["model"] = "sighted"
    agent.read(10)
    assert b"base64" in server.seen[-1].raw


def test_a_broken_image_costs_the_model_no_other(agent, server):
    refusing(server, "BROKEN+", 500, "Failed to load image or audio file")
    agent.ask("Go.")
    for data in ("ONE", "BROKEN", "TWO"):
        add_an_image(agent, "a tool", data).send()
    assert b"ONE+" in server.seen[-1].raw
    assert b"TWO+" in server.seen[-1].raw


def test_where_only_one_image_is_allowed_the_newest_stays(agent, server):
    refusing(server, lambda seen: seen.raw.count(b"base64") > 1, 400, "At most 1 image(s) may be provided")
    agent.ask("Go.")
    for data in ("ONE", "TWO", "THREE"):
        add_an_image(agent, "a tool", data).send()
        assert f"{data}+".encode() in server.seen[-1].raw


@pytest.mark.every_api
@pytest.mark.parametrize("place", ["result", "arguments", "reasoning", "message", "system", "tools"])
def test_half_an_emoji_is_answered_wherever_it_stands(agent, server, place):
    def text(here):
        return "whole \U0001f600, half \ud83d" if here == place else "plain"

    agent.system = text("system")
    agent.options["tools"][0]["function"]["description"] = text("tools")
    agent.add_user(text("message")).add_calls(
        ("bash", {"command": text("arguments")}, text("result")), thought=text("reasoning")
    )
    agent.send()
    sent = json.dumps(server.seen[-1].body, ensure_ascii=False)
    assert "whole \U0001f600, half \ufffd" in sent or "half \\\\ufffd" in sent
    assert "\ud83d" not in sent


@pytest.mark.parametrize(("code", "tries"), [(400, 1), (500, 2)])
def test_a_text_that_the_server_cannot_take_is_left_out_and_no_other(agent, proxy, server, code, tries):
    refusing(server, "<__media__>", code, "Failed to tokenize prompt")
    agent.add_user("Go.").read(20)
    agent.add_calls(("read", {"path": "a"}, "Harmless."), ("read", {"path": "b"}, "It has <__media__> in it."))
    assert [agent.send(expect=None).status_code for _ in range(tries)][-1] == 200
    sent = server.seen[-1].text
    assert sent.endswith(f"Harmless.\n{prompts.TEXT_REFUSED}")
    assert "f1 1 " in sent
    assert proxy.saying("It said: Failed to tokenize prompt")
    before = len(server.seen)
    agent.read(20)
    assert len(server.seen) == before + 1


@pytest.mark.parametrize("found_first", ["base64", "<__media__>"])
def test_two_causes_at_once_are_both_mended(agent, server, found_first):
    errors = {"base64": (500, NO_VISION), "<__media__>": (400, "Failed to tokenize prompt")}

    def intercept(handler, seen):
        for sign in [found_first, *errors]:
            if sign.encode() in seen.raw:
                code, message = errors[sign]
                return handler.send_json(code, {"error": {"message": f"{message} (request {len(server.seen)})"}})
        return False

    server.intercept = intercept
    agent.add_user("Go.").read(20)
    agent.add_calls(("read", {"path": "a"}, "Harmless."), ("read", {"path": "b"}, "It has <__media__> in it."))
    add_an_image(agent, "a tool").send()
    assert all(text in server.seen[-1].text for text in ["Harmless.", "An image.", "f1 1 ", prompts.TEXT_REFUSED])


def test_a_handover_that_quotes_a_refused_output_loses_only_its_quotes(agent, server):
    refusing(server, "<__media__>", 400, "Failed to tokenize prompt")
    agent.as_("pi").ask("Never push.")
    agent.add_calls(("bash", {"command": "make check"}, "error: found <__media__>")).send()
    agent.explain(1500)
    ask_to_compact()
    agent.explain(1500)
    handover = server.seen[-1].messages[1]["content"]
    assert all(text in handover for text in ["Never push.", "make check", prompts.QUOTE_REFUSED, "SCRIPTED SUMMARY"])


def test_an_old_output_that_another_server_cannot_take_is_left_out(agent, server):
    agent.add_user("Go.").add_calls(("read", {}, "A \0 byte.")).read(20)
    refusing(server, "\\u0000", 400, "Bad character")
    agent.ask("More.")
    assert server.seen[-1].text.startswith("You are a coding agent.\nGo.")


@pytest.mark.parametrize(("code", "message"), [(500, "Out of luck"), (400, "Too many tokens for me"), (429, "Wait")])
def test_nothing_is_left_out_for_a_refusal_that_may_pass_or_is_about_size(agent, server, code, message):
    agent.add_user("Go.").read(20)
    refusing(server, "f2 1", code, message)
    agent.read(20, expect=code)
    server.intercept = lambda *_: False
    agent.send()
    assert server.seen[-1].asked == agent.body
    assert "note" not in lcs("log").stdout


def test_items_of_another_provider_are_written_in_plain_form(proxy, server):
    plain = ("message", "function_call", "function_call_output")
    refusing(
        server, lambda seen: any(item["type"] not in plain for item in seen.body["input"]), 400, "Cannot determine type"
    )
    items = [
        {"type": "message", "role": "user", "content": "Go."},
        {"type": "reasoning", "summary": [], "encrypted_content": "abc"},
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "custom_tool_call", "call_id": "call_1", "name": "apply_patch", "input": "*** Begin Patch"},
        {"type": "custom_tool_call_output", "call_id": "call_1", "output": "Success."},
    ]
    client().post(proxy.url + RESPONSES.path, json={"model": "tiny", "input": items}).raise_for_status()
    assert [item["type"] for item in server.seen[-1].body["input"]] == list(plain)
    assert "*** Begin Patch" in server.seen[-1].body["input"][1]["arguments"]
