"""Images: they reach a model that can see, and cost nothing else where the server refuses them."""

import json

import pytest

from lab.agent import Agent, send_items, with_an_image
from lab.llama import Llama
from lab.product import Proxy, ask_to_compact
from lab.refusals import NO_VISION, refusing
from lab.screenshots import Sighted, add_an_image, images_in
from lab.scripted import Scripted
from littlecoder_status.watchdog import prompts
from littlecoder_status.watchdog.prompts import THE_TASK_GOES_ON, USER

NOTES = (prompts.ATTACHMENT_REFUSED, prompts.IMAGE_LEFT_OUT)
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}


def test_an_attachment_of_the_latest_message_survives(proxy, server):
    agent = Agent(proxy.url)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    agent.add_user("Go.").explain(5500)
    agent.ask([{"type": "text", "text": "What is this?"}, image])
    text, kept = server.seen[-1].messages[-1]["content"]
    assert "What is this?" in text["text"]
    assert kept == image


def test_turns_that_carry_a_tools_image_are_not_the_users_request(proxy, server):
    agent = Agent(proxy.url).add_user("Task X.").add_user("Task Y.")
    attached = [{"type": "text", "text": "Attached image(s) from tool result:"}, {"type": "image_url", "image_url": {}}]
    while not server.of_kind("summary"):
        agent.add_explanation(900).messages.append({"role": "user", "content": attached})
        agent.send()
    handover = server.seen[-1].messages[1]["content"]
    assert f"{USER}\nTask Y." in handover
    assert THE_TASK_GOES_ON.format(message="Task Y.") in handover
    assert "Attached" not in handover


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
    agent.add_reads(1000).read(10)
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


@pytest.mark.parametrize("takes_images", [True, False])
def test_an_image_in_a_result_follows_it_or_is_named(proxy, server, takes_images):
    def is_refused(seen):
        places = [item.get("output") if takes_images else item for item in seen.body["input"]]
        return "input_image" in json.dumps(places)

    refusing(server, is_refused, message="Output of tool call should be 'Input text'")
    call = {"type": "function_call", "call_id": "call_1", "name": "read", "arguments": "{}"}
    output = [{"type": "input_text", "text": "a.png"}, IMAGE]
    result = {"type": "function_call_output", "call_id": "call_1", "output": output}
    send_items(proxy, [{"role": "user", "content": "Look."}, call, result])
    last = server.seen[-1].body["input"][-1]
    if takes_images:
        assert last["content"] == [{"type": "input_text", "text": prompts.IMAGE_OF_A_RESULT}, IMAGE]
    else:
        assert last["output"] == f"a.png\n{prompts.IMAGE_LEFT_OUT}"


def test_a_history_of_more_than_64_megabytes_is_answered_with_its_newest_images(keep):
    server = keep(Scripted(Sighted(8192)))
    agent = Agent(keep(Proxy(server.url)).url).add_user("Look at each.")
    for number in range(72):
        agent.add_calls(("read", {"path": f"{number}.png"}, with_an_image("An image.", f"{number:04}" * 250_000)))
    agent.send()
    assert images_in(server.seen[-1].body)[-1] == images_in(agent.body)[-1]
    assert server.refused == []
