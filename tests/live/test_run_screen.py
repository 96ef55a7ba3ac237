"""What a person sees under `lcs run`: real agents, in tmux."""

import re
import threading

import pytest

from lab import homes, workload
from lab.apis import Say, unfinished_stream
from lab.llama import Llama
from lab.product import LCS, eventually, status
from lab.scripted import Scripted
from lab.stand_in import StandIn
from lab.tmux import Tmux

pytestmark = pytest.mark.live


def one_line_at_the_bottom(screen, columns):
    lines = [row for row, text in enumerate(screen) if re.search(r"(%|\?)/\d+(\.\d)?[kM]", text)]
    last = max(row for row, text in enumerate(screen) if text.strip())
    return (
        lines == [last]
        and screen[last].endswith("tiny" + " • medium" * ("•" in screen[last]))
        and len(screen[last]) in (columns - 1, columns)
    )


def choose_model(tmux, name):
    tmux("send-keys", "C-l")
    tmux.wait_for("Enter to select")
    tmux.type(name)
    tmux.wait_until(lambda screen: name in screen[-1] and "Enter to select" not in "".join(screen))


def test_pi_shows_our_line_in_its_footer_and_its_commands_work(keep, tmp_path):
    server, elsewhere = keep(Scripted(keep(Llama(8192)))), keep(Scripted(StandIn(8192)))
    server.script.extend(workload.reads(workload.modules(tmp_path, 3)))
    environment = homes.pi_environment(tmp_path / "home", server.url, 8192, other=elsewhere.url)
    tmux = keep(Tmux(environment, tmp_path))
    tmux.type(f"{LCS} run -- pi; echo ended $?")
    tmux.wait_for("?/8.2k (auto)")
    tmux.type("Read them.")
    tmux.wait_for("All done.")
    tmux.wait_until(lambda screen: status()["line"].split("  ")[0] in "\n".join(screen))
    for columns, rows in [(100, 24), (70, 16), (120, 35)]:
        tmux.resize(columns, rows)
        tmux.wait_until(lambda screen, columns=columns: one_line_at_the_bottom(screen, columns))

    tmux.type("/compact the imports")
    tmux.wait_for("which freed")
    tmux.type("And now?")
    tmux.wait_until(lambda screen: "\n".join(screen).split("And now?")[-1].count("All done."))
    assert len(server.of_kind("summary")) == 1
    assert "above all: the imports" in server.of_kind("summary")[0].text
    assert server.of_kind("plain") == []
    assert server.refused == []

    tmux.type("/new")
    tmux.wait_until(lambda screen: any(row.startswith("?/8.2k (auto)") for row in screen))
    choose_model(tmux, "remote")
    tmux.type("Hello there.")
    tmux.wait_for("All done.")
    assert len(elsewhere.seen) == 1
    assert "Hello there." not in server.seen[-1].text
    assert "x-session-id" not in elsewhere.seen[0].headers
    choose_model(tmux, "tiny")
    tmux.wait_until(lambda screen: any(row.startswith("?/8.2k (auto)") for row in screen))
    tmux.type("Back again.")
    tmux.wait_for("↑")
    last = server.of_kind("turn")[-1]
    assert status()["context_tokens"] == last.prompt + last.output
    tmux("send-keys", "C-d")
    tmux.wait_for("ended 0")


@pytest.mark.slow
def test_opencode_has_our_row_under_it(keep, tmp_path):
    server = keep(Scripted(keep(Llama(16384))))
    tmux = keep(Tmux(homes.opencode_environment(tmp_path / "home", server.url, 16384), tmp_path))
    tmux.type(f"{LCS} run -- opencode; echo ended $?")
    tmux.wait_for("Ask anything")
    tmux.type("Say hello.")
    tmux.wait_until(lambda screen: re.search(r"\d\d\.\d%/16k \(auto\)", screen[-1]))
    for columns, rows in [(100, 24), (80, 18), (130, 40)]:
        tmux.resize(columns, rows)
        screen = tmux.wait_until(
            lambda screen, columns=columns: (
                one_line_at_the_bottom(screen, columns) and "commands" in "".join(screen[-4:])
            )
        )
        assert "(auto)" in screen[rows - 1]
    tmux.type("/exit")
    assert "(auto)" not in "\n".join(tmux.wait_for("ended 0", "-S", "-"))


@pytest.mark.slow
def test_opencodes_compact_is_ours(keep, tmp_path, project, monkeypatch):
    monkeypatch.setenv("LITTLE_CODER_NO_IDLE_WORK", "1")  # it might compact just before `/compact` does
    server = keep(Scripted(keep(Llama(16384))))
    paths = [project / name for name in workload.modules(project, 14)]
    server.script.extend(workload.reads(paths, key="filePath"))
    tmux = keep(Tmux(homes.opencode_environment(tmp_path / "home", server.url, 16384), project))
    tmux.type(f"{LCS} run -- opencode")
    tmux.wait_for("Ask anything")
    tmux.type(workload.TASK)
    eventually(lambda: not server.script, patience=300)
    tmux.wait_for("All done.")
    before, compactions = len(server.seen), status()["compactions"]

    tmux.type("/compact")
    tmux.wait_for("The conversation goes on below")
    tmux.type("And now?")
    last = eventually(lambda: [seen for seen in server.seen if "And now?" in seen.text and seen.status])[0]

    [summary] = [seen for seen in server.seen[before:] if seen.kind != "turn"]
    assert summary.cached / summary.prompt >= 0.95
    assert status()["compactions"] == compactions + 1
    assert last.text.count(f"The user wrote\n{workload.TASK}") == 1
    assert last.text.count(workload.TASK) == 2  # "And now?" may be a nudge, so the handover also names the task
    assert last.text.count("SCRIPTED SUMMARY") == 1
    assert server.refused == []


@pytest.mark.parametrize("name", ["pi", pytest.param("opencode", marks=pytest.mark.slow)])
def test_the_loop_alarm_and_the_speed_are_on_the_screen(keep, tmp_path, project, name):
    def until_it_is_seen(seen):
        reply = (seen.body, Say("I am stuck."), 100, 900)
        deltas = unfinished_stream(seen.api, *reply)
        yield from deltas
        seen_on_screen.wait(60)
        yield from seen.api.stream(*reply)[len(deltas) :]

    def hold_the_answer(handler, seen):
        if seen.kind == "turn" and not server.script:
            return handler.send_events(until_it_is_seen(seen))
        return False

    seen_on_screen = threading.Event()
    server = keep(Scripted(StandIn(32768)))
    # opencode stops by itself at three equal calls in one message, but each of these is a message of its own.
    calls = [(f"call_{n}", "bash", {"command": "echo same", "description": f"Try {n}"}) for n in range(4)]
    server.script.extend(Say(calls=[call]) for call in calls)
    server.intercept = hold_the_answer
    environment = getattr(homes, f"{name}_environment")(tmp_path / "home", server.url, 32768)
    tmux = keep(Tmux(environment, project, columns=160))
    tmux.type(f"{LCS} run -- {name}")
    tmux.wait_for("Ask anything" if name == "opencode" else "(auto)")
    tmux.type("Try it.")
    print("\n".join(tmux.wait_for("loop: same result 4 times · writing 40 tok/s, read 500 tok/s")))
    tmux.wait_for("Loop: the model got the same result 3 times")
    seen_on_screen.set()
    tmux.wait_for("I am stuck.")
    assert server.of_kind("turn")[-1].text.count("the same result 3 times: echo same") == 1
