"""Which conversation a command acts on."""

import time
from itertools import pairwise
from unittest.mock import patch

import pytest

from lab.agent import Agent
from lab.apis import CHAT, Say
from lab.product import Proxy, conversations, lcs, status
from lab.programs import home_variables
from lab.stories import ready_to_compact
from lab.ugly import HOSTILE
from littlecoder_status.run_folder import RunFolder


class Run:
    """A proxy as `lcs run` starts it, and commands as they are typed inside its agent."""

    def __init__(self, server, path):
        self.folder, self.path = RunFolder(path), path
        path.mkdir()
        self.proxy = Proxy(server.url, {"folder": str(path), "run_folder": self.folder})
        self.folder.open_for(self.proxy._service.run)
        self.close = self.proxy.close

    def session(self, name):
        (self.path / "session").write_text(name)
        return Agent(self.proxy.url, headers={"x-session-id": name})

    def lcs(self, *arguments, **options):
        return lcs(*arguments, env={"LCS_RUN": str(self.path)}, **options)


def test_inside_a_run_a_command_means_that_runs_conversation(keep, server, tmp_path):
    first, second = (keep(Run(server, tmp_path / name)) for name in "ab")
    ready_to_compact(Agent(first.proxy.url), "The first.")
    ready_to_compact(second.session("b"), "The second.")
    assert first.lcs("pin", "mine").output.startswith('Pinned in "The first."')
    assert "no pins" in second.lcs("pin").stdout
    assert '"The first."' in first.lcs("why").stdout
    assert [row["folder"] for row in conversations()] == [str(second.path), str(first.path)]


def test_elsewhere_a_run_in_this_folder_comes_first_and_is_named(keep, server, tmp_path, monkeypatch):
    # On Windows the temporary folder is inside the real home, so lcs would shorten its name.
    for name, value in home_variables(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    first, second = (keep(Run(server, tmp_path / name)) for name in "ab")
    ready_to_compact(first.session("a"), "The first.")
    ready_to_compact(second.session("b"), "The second.")
    assert '"The second."' in lcs("status").stderr
    (first.path / "src").mkdir()
    monkeypatch.chdir(first.path / "src")
    assert f'Conversation {conversations()[1]["id"]} in {first.path}: "The first."' in lcs("status").stderr
    assert str(first.path) in lcs("usage").stdout


def test_a_pin_before_the_first_message_or_after_new_is_for_the_next_conversation(keep, server, tmp_path):
    run = keep(Run(server, tmp_path / "run"))
    agent = run.session("one")
    for text in ["FIRST", "a mistake"]:
        assert "next conversation" in run.lcs("pin", text).stdout
    run.lcs("unpin", "mistake")
    assert "no request of this session" in run.lcs("compact", expect=1).stderr
    assert run.lcs("status").stdout.startswith("?/")
    ready_to_compact(agent)
    new = run.session("two")
    run.lcs("pin", "SECOND")
    ready_to_compact(new, "Another task.")
    assert [lcs("pin", "--conversation", row["id"]).stdout for row in conversations()] == ["1. SECOND\n", "1. FIRST\n"]


def test_after_a_rewind_commands_wait_for_the_new_branch(keep, server, tmp_path):
    run = keep(Run(server, tmp_path / "run"))
    agent = ready_to_compact(run.session("one"))
    rewound = agent.fork()
    agent.ask("Take way A.")
    (run.path / "rewound").touch()
    run.lcs("pin", "FOR B")
    assert "next request" in run.lcs("compact").stdout
    assert "Send a message" in run.lcs("handover", expect=1).stderr
    rewound.ask("Take way B.")
    assert "FOR B" in server.seen[-1].text
    run.lcs("summary")


@pytest.mark.parametrize(
    "command", [["pin", "No prod."], ["unpin", "1"], ["compact"], ["clear"], ["summary", "--edit"]]
)
def test_a_steering_command_asks_which_of_two_active_conversations_is_meant(proxy, command):
    Agent(proxy.url).as_("pi").ask("First.")
    Agent(proxy.url).as_("opencode").ask("Second.")
    rows = conversations()
    assert [row["agent"] for row in rows] == ["opencode", "pi"]
    refusal = lcs(*command, expect=1).stderr
    assert all(f'{row["id"]}  {row["agent"]}  "{row["title"]}"' in refusal for row in rows)
    assert 'Pinned in "First."' in lcs("pin", "--conversation", rows[1]["id"], "No prod.").stdout


def test_a_conversation_that_has_been_quiet_for_long_is_no_candidate(proxy):
    with patch("time.time", return_value=time.time() - 3600):
        Agent(proxy.url).ask("First.")
    Agent(proxy.url).ask("Second.")
    assert 'Pinned in "Second."' in lcs("pin", "No prod.").stdout


def test_commands_act_on_the_conversation_given(two_conversations):
    assert HOSTILE in lcs("why", two_conversations[1]).stdout
    assert HOSTILE in lcs("compact", two_conversations[1]).stdout
    lcs("clear", two_conversations[1])
    assert status(two_conversations[1])["input"] == 0
    assert status()["input"] > 0
    assert "`lcs usage` lists them" in lcs("status", "nope", expect=1).stderr


def test_a_conversation_is_named_by_the_start_of_its_id(proxy, server):
    server.reply = lambda _: Say("Hi")
    for n in range(17):  # more than there are first digits
        Agent(proxy.url, CHAT).ask(f"Task {n}.")
    ids = sorted(row["id"] for row in conversations())
    assert ids[0] in lcs("why", ids[0][:6].upper()).stdout
    shared = next(one[0] for one, other in pairwise(ids) if one[0] == other[0])
    assert "Several ids start with" in lcs("forget", shared, expect=1).stderr


@pytest.mark.parametrize(
    "command", [["pin", "No prod."], ["unpin", "1"], ["compact"], ["clear"], ["summary", "--edit"]]
)
def test_a_steering_command_leaves_another_folders_conversation_alone(keep, server, tmp_path, command):
    keep(Run(server, tmp_path / "elsewhere")).session("a").ask("Go.")
    [row] = conversations()
    refusal = lcs(*command, expect=1).stderr
    assert "Nothing has run in this folder" in refusal
    assert row["id"] in refusal
    assert "no pins" in lcs("pin").stdout


def test_a_new_conversation_says_which_pins_stay_behind(keep, server, tmp_path):
    run = keep(Run(server, tmp_path / "run"))
    run.session("one").ask("First.")
    for text in ("No prod.", "No force push."):
        run.lcs("pin", text)
    [before] = conversations()
    new = run.session("two")
    run.lcs("pin", "No prod.")
    new.ask("Second.")
    new.ask("More.")
    [said] = run.proxy.saying("without the 1 pin of the one before")
    assert f"`lcs pin --conversation {before['id']}`" in said
