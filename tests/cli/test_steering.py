"""The commands by which a user steers a conversation."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.agent import Agent
from lab.apis import Say
from lab.product import Proxy, ask_to_compact, conversations, eventually, lcs, status, totals
from littlecoder_status.cli import ordering
from littlecoder_status.conversation import orders
from littlecoder_status.run_folder import RunFolder
from littlecoder_status.watchdog import prompts


@pytest.fixture(autouse=True)
def quick_orders(monkeypatch):
    monkeypatch.setattr(orders, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(ordering, "SECONDS_TO_TAKE_IT", 20)


@pytest.fixture
def stop(monkeypatch, proxy):
    def stop():
        proxy.close()
        monkeypatch.setattr(ordering, "SECONDS_TO_TAKE_IT", 0)

    return stop


def at_work(agent, task="Build the shop."):
    agent.add_user(task).add_reads(1200).add_reads(1200).send()
    return agent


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
    at_work(Agent(first.proxy.url), "The first.")
    at_work(second.session("b"), "The second.")
    assert first.lcs("pin", "mine").output.startswith('Pinned in "The first."')
    assert "no pins" in second.lcs("pin").stdout
    assert '"The first."' in first.lcs("why").stdout
    assert [row["folder"] for row in conversations()] == [str(second.path), str(first.path)]


def test_elsewhere_a_run_in_this_folder_comes_first_and_is_named(keep, server, tmp_path, monkeypatch):
    first, second = (keep(Run(server, tmp_path / name)) for name in "ab")
    at_work(first.session("a"), "The first.")
    at_work(second.session("b"), "The second.")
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
    at_work(agent)
    new = run.session("two")
    run.lcs("pin", "SECOND")
    at_work(new, "Another task.")
    assert [lcs("pin", "--conversation", row["id"]).stdout for row in conversations()] == ["1. SECOND\n", "1. FIRST\n"]


def test_after_a_rewind_commands_wait_for_the_new_branch(keep, server, tmp_path):
    run = keep(Run(server, tmp_path / "run"))
    agent = at_work(run.session("one"))
    rewound = agent.fork()
    agent.ask("Take way A.")
    (run.path / "rewound").touch()
    run.lcs("pin", "FOR B")
    assert "next request" in run.lcs("compact").stdout
    assert "Send a message" in run.lcs("handover", expect=1).stderr
    rewound.ask("Take way B.")
    assert "FOR B" in server.seen[-1].text
    run.lcs("summary")


@pytest.mark.every_api
def test_compact_acts_now_and_says_what_it_freed(agent, server):
    at_work(agent)
    done = lcs("compact")
    assert "which freed 2." in done.stdout
    assert status()["context_percent"] < 15
    agent.add_user("Next.", after="All done.").send()
    assert server.kinds == ["turn", "summary", "turn"]
    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert totals() == server.totals()


def test_a_message_that_comes_during_a_compaction_gets_it(agent, server):
    at_work(agent)
    release = threading.Event()
    server.intercept = lambda _, seen: seen.kind == "summary" and not release.wait(30)
    with ThreadPoolExecutor() as pool:
        compacting = pool.submit(lcs, "compact")
        eventually(lambda: server.of_kind("summary"))
        with agent.add_user("Next.", after="All done.").open() as answer:
            release.set()
            answer.read()
        assert "Compacting…" in compacting.result().stderr
    assert server.kinds == ["turn", "summary", "turn"]
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


def test_while_the_model_is_at_work_a_compaction_is_pending_and_can_be_cancelled(agent, server):
    at_work(agent)
    release = threading.Event()
    server.intercept = lambda *_: not release.wait(30)
    with ThreadPoolExecutor() as pool:
        pool.submit(agent.read, 10)
        eventually(lambda: len(server.of_kind("turn")) == 2)
        assert "As the model is at work" in lcs("compact").stdout
        release.set()
    assert "compaction pending" in lcs("status").stdout
    assert "Cancelled" in lcs("compact", "--undo").stdout
    agent.read(10)
    assert "pending" not in lcs("status").stdout
    assert server.of_kind("summary") == []


def test_compact_after_a_refused_turn_has_that_turns_history(agent, server):
    at_work(agent)
    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_json(429, {})
    agent.add_reads(900).read(900, expect=429)
    server.intercept = lambda *_: False
    lcs("compact")
    agent.send()
    assert "f3 1 " in server.of_kind("summary")[0].text
    assert "SCRIPTED SUMMARY" in server.seen[-1].text


def test_a_compaction_that_gets_no_summary_changes_nothing(agent, server):
    at_work(agent)
    server.summary = Say("")
    assert "the model gave no text" in lcs("compact", expect=1).stderr
    agent.read(10)
    assert server.seen[-1].asked == agent.body


def test_without_a_proxy_a_compaction_waits(agent, stop):
    at_work(agent)
    stop()
    assert "no running proxy" in lcs("compact").stdout
    assert "compaction pending" in status()["line"]


@pytest.mark.parametrize("way", ["summary", "fold"])
def test_undo_gives_the_history_back(agent, server, way):
    at_work(agent)
    assert "no compaction" in lcs("compact", "--undo", expect=1).stderr
    if way == "summary":
        lcs("compact")
    else:
        agent.add_reads(2200).add_reads(2000).ask("Next.")
        assert status()["compactions"] == 1
    said = lcs("compact", "--undo").stdout
    assert ("past the threshold" in said) == (way == "fold")
    assert "no compaction" in lcs("compact", "--undo", expect=1).stderr
    server.engine.window *= 2
    agent.ask("And now?")
    assert server.seen[-1].asked == agent.body
    assert "Took back" in lcs("log").stdout


def test_undo_is_refused_if_the_history_would_not_fit(agent, server):
    at_work(agent)
    lcs("compact")
    agent.add_user("Next.", after="All done.").read(5500)
    before = server.seen[-1].messages
    assert "not fit" in lcs("compact", "--undo", expect=1).stderr
    agent.read(1)
    assert server.seen[-1].messages[: len(before)] == before


def edit_summary(tmp_path, content, expect=0):
    script = tmp_path / "editor.py"
    script.write_text(f"import pathlib, sys; pathlib.Path(sys.argv[1]).write_bytes({content!r})")
    return lcs("summary", "--edit", env={"VISUAL": None, "EDITOR": f"{sys.executable} {script}"}, expect=expect)


def test_a_corrected_summary_is_used_from_the_next_request_on(agent, server, tmp_path):
    at_work(agent)
    assert "has no summary" in lcs("summary", expect=1).stderr
    server.summary = Say("The port is 80.")
    lcs("compact")
    assert lcs("summary").stdout == "The port is 80.\n"
    edit_summary(tmp_path, b"\xef\xbb\xbfThe port is 8443.\r\nIt needs TLS.\r\n")
    agent.add_user("Next.", after="All done.").send()
    assert f"{prompts.SUMMARY}\nThe port is 8443.\nIt needs TLS.\n\n" in server.seen[-1].text
    agent.add_reads(3400).add_reads(3400).ask("A third task.")
    assert "by folding" in lcs("log").stdout
    assert f"{prompts.SUMMARY}\nThe port is 8443.\nIt needs TLS.\n\n{prompts.USER}\nNext." in server.seen[
        -1
    ].text.replace("# You answered\nAll done.\n\n", "")
    assert "port is 80." not in server.seen[-1].text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b" \n", "empty"), (b"long " * 2000, "long long"), (b"\xff", "UTF-8")],
    ids=["empty", "long", "no text"],
)
def test_a_correction_that_cannot_be_used_changes_nothing(agent, tmp_path, content, cause):
    at_work(agent)
    lcs("compact")
    before = lcs("summary").stdout
    assert cause in edit_summary(tmp_path, content, expect=1).stderr
    assert lcs("summary").stdout == before


@pytest.mark.every_api
def test_a_handover_has_a_fresh_summary_and_leaves_the_prompt_as_it_is(agent, server):
    at_work(agent.as_("pi"))
    lcs("pin", "use Decimal")
    text = lcs("handover").stdout
    for part in [prompts.CARRIED_OVER, "Build the shop.", "src/file2.py", "All done.", "SCRIPTED", "use Decimal"]:
        assert part in text
    assert "lcs recall" not in text
    agent.ask("Next.")
    assert server.seen[-1].asked == agent.body
    assert status()["compactions"] == 0
    assert totals() == server.totals()


def test_without_a_proxy_a_handover_says_what_it_lacks(keep, agent, server, stop):
    at_work(agent)
    stop()
    assert "stores no transcript" in lcs("handover", expect=1).stderr
    agent.url = (second := keep(Proxy(server.url))).url
    ask_to_compact()
    agent.ask("Next.")
    second.close()
    lcs("pin", "use Decimal")
    given = lcs("handover")
    assert "nothing that happened since" in given.stderr
    assert all(part in given.stdout for part in ["SCRIPTED SUMMARY", "use Decimal", prompts.REST_IS_MISSING])


def test_status_shows_the_reading_progress(keep, server):
    release = threading.Event()

    def reading():
        progress = {"total": 4000, "cache": 0, "processed": 1000, "time_ms": 1000}
        yield f"data: {json.dumps({'choices': [], 'prompt_progress': progress})}\n\n".encode()
        release.wait(30)

    server.intercept = lambda handler, seen: seen.kind == "turn" and handler.send_events(reading())
    with ThreadPoolExecutor() as pool:
        pool.submit(Agent(keep(Proxy(server.url, {})).url).ask, "Go.")
        eventually(lambda: server.of_kind("turn"))
        line = eventually(lambda: "reading 2" in (shown := lcs("status").stdout) and shown)
        release.set()
    assert "reading 25% of 4.0k at 1.0k tok/s, ~3.0s left" in line
