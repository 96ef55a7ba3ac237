"""A tool whose schema the server cannot make a grammar of does not fail every turn."""

import json

import pytest

from lab.agent import tool
from lab.product import ask_to_compact, lcs

GRAMMAR = {"error": {"code": 400, "message": "Failed to initialize samplers: failed to parse grammar"}}


def with_parameter(name, schema):
    made = tool(name, "text")
    made["function"]["parameters"]["properties"]["text"] = schema
    return made


@pytest.mark.every_api
@pytest.mark.parametrize(
    ("schema", "refused"),
    [
        ({"type": "string", "maxLength": 50000}, "50000"),
        ({"type": "array", "items": {"type": "string", "pattern": "(?<=x)y"}}, "(?<=x)"),
        ({"$ref": "#/nowhere"}, "nowhere"),
    ],
)
def test_only_that_tool_is_relaxed_and_it_is_named(agent, server, schema, refused):
    innocent = with_parameter("notes_add", {"type": "string", "maxLength": 1500, "pattern": "^a$"})
    agent.options["tools"] += [innocent, with_parameter("wiki_save", schema)]
    server.intercept = lambda handler, seen: (
        refused in json.dumps(seen.body["tools"]) and handler.send_json(400, GRAMMAR)
    )
    agent.ask("Go.")
    assert agent.reply.text == "All done."
    tools = server.seen[-1].body["tools"]
    assert tools[:-1] == agent.body["tools"][:-1]
    assert all(name in json.dumps(tools[-1]) for name in ("wiki_save", '"text"'))
    assert "a grammar of the tool wiki_save" in lcs("log").stdout

    requests = len(server.seen)
    agent.ask("More.")
    assert len(server.seen) == requests + 1
    assert server.seen[-1].cached == server.seen[-2].prompt


def test_two_such_tools_are_both_relaxed(agent, server):
    agent.options["tools"] += [with_parameter(name, {"type": "string", "maxLength": 50000}) for name in ("one", "two")]
    server.intercept = lambda handler, seen: b"50000" in seen.raw and handler.send_json(400, GRAMMAR)
    agent.ask("Go.")
    assert "some of the tools one, two" in lcs("log").stdout


@pytest.mark.every_api
def test_a_tool_stays_relaxed_through_a_compaction_and_another_is_relaxed_after_it(agent, server):
    server.intercept = lambda handler, seen: b"50000" in seen.raw and handler.send_json(400, GRAMMAR)
    agent.options["tools"].append(with_parameter("one", {"type": "string", "maxLength": 50000}))
    agent.add_user("Go.").add_explanation(2000).explain(2000)
    ask_to_compact()
    agent.ask("More.")
    assert "SCRIPTED SUMMARY" in server.seen[-1].text

    agent.options["tools"].append(with_parameter("two", {"type": "string", "maxLength": 50000}))
    agent.ask("And more.")
    assert agent.reply.text == "All done."
