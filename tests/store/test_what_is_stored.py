"""Nothing stays that the user has deleted, and the report is safe to share."""

import pytest

from lab.agent import Agent, filler, tool
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, conversations, lcs


def is_stored(state, text):
    return any(text.encode() in path.read_bytes() for path in state.iterdir())


@pytest.mark.parametrize(
    ("wrapped", "own", "helpers"),
    [
        (None, {"x-session-id": "a"}, {"x-session-id": "b", "x-parent-session-id": "a"}),
        (
            None,
            {"session-id": "a"},
            {"session-id": "b", "x-openai-subagent": "review", "x-codex-parent-thread-id": "a"},
        ),
        ({"command": "qwen"}, {}, {}),
    ],
    ids=["opencode", "codex", "no header"],
)
def test_forget_takes_the_sub_agents_with_it(keep, server, state, wrapped, own, helpers):
    proxy = keep(Proxy(server.url, wrapped))
    Agent(proxy.url, headers=own).ask("The main task.")
    main = conversations()[0]["id"]
    Agent(proxy.url if own else keep(Proxy(server.url)).url, system="Unrelated.").ask("Somebody else's.")
    Agent(proxy.url, system="You explore.", headers=helpers, tools=[tool("ls")]).ask("Find the SECRET.")
    assert is_stored(state, "SECRET")
    lcs("forget", main)
    assert not is_stored(state, "SECRET")
    assert [row["title"] for row in conversations()] == ["Somebody else's."]


def test_a_printed_handover_stays_nowhere(agent, server, state):
    server.summary = Say("The password is SECRET.")
    agent.add_user("Go.").add_reads(900).read(900)
    assert "SECRET" in lcs("handover").stdout
    assert not is_stored(state, "SECRET")


def test_a_token_in_a_command_is_stored_until_it_is_forgotten_but_is_in_no_report(agent, server, state):
    curl = ("bash", {"command": "curl -H 'Authorization: Bearer SECRET1' localhost"}, filler(9000))
    agent.as_("pi").add_user("Use SECRET0.").add_calls(curl).send()
    for _ in range(3):
        agent.add_calls(("bash", {"command": "env SECRET2=1 env"}, f"{filler(300)}\nTOKEN=SECRET3")).send()
    agent.messages[2]["content"] = "SECRET4"
    agent.read(10)
    ask_to_compact()
    agent.read(10)
    server.intercept = lambda handler, _: handler.send_json(401, {"error": {"message": "Bad key SECRET5"}})
    agent.read(10, expect=401)
    assert "SECRET" not in lcs("report", "--output", "-").stdout
    assert "SECRET1" in lcs("report", "--with-text", "--output", "-").stdout
    assert is_stored(state, "SECRET1")
    lcs("forget", conversations()[0]["id"])
    assert not is_stored(state, "SECRET")
