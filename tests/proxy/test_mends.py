"""Mends: no refusal lasts for ever because of something in the history."""

import json
from itertools import pairwise

import pytest

from lab.agent import client
from lab.apis import RESPONSES, text_of
from lab.product import ask_to_compact, lcs
from lab.refusals import NO_VISION, refusing
from lab.screenshots import add_an_image
from littlecoder_status.watchdog import prompts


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
