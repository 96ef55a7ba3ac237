"""A steering command does what it says, whatever came before it or goes on meanwhile."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.agent import filler
from lab.apis import CHAT, Say
from lab.product import LCS, ask_to_compact, eventually, lcs, status
from lab.steering import compact_and_go_on, edit_summary, say
from littlecoder_status.watchdog import prompts

WRONG, CORRECTED = "The port is 80.", "The port is 8443."


def summarised(agent, server):
    agent.ask("Build the shop.")
    agent.read(1200)
    agent.read(1200)
    compact_and_go_on(agent, server, WRONG)


@pytest.mark.parametrize("steps_before", [1, 3])
def test_compact_while_a_tool_runs_keeps_the_latest_message_whole(agent, server, steps_before):
    lines = [f"The field f{n} of an order must be checked before it is saved." for n in range(130)]
    agent.add_user("\n".join(["Build this:", *lines]))
    for _ in range(steps_before):
        agent.add_reads(400)
    step = Say(calls=[("call_that_runs", "read", {"path": "order.py"})])
    agent.add_reads(900)
    server.script.append(step)
    agent.send()

    lcs("compact")
    agent.messages += [CHAT.message(step), {"role": "tool", "tool_call_id": "call_that_runs", "content": "pass"}]
    agent.send()

    assert "SCRIPTED SUMMARY" in server.seen[-1].text
    assert sum(line in server.seen[-1].text for line in lines) == 130


def test_a_correction_stays_when_a_fold_is_taken_back(agent, server, tmp_path):
    summarised(agent, server)
    agent.add_reads(3000).add_reads(3200)
    say(agent, "A third task.")
    assert (status()["compactions"], len(server.of_kind("summary"))) == (2, 1)
    edit_summary(tmp_path, CORRECTED)

    lcs("compact", "--undo")

    assert lcs("summary").stdout == f"{CORRECTED}\n"
    server.engine.window *= 2  # so that the next request does not fold it anew
    say(agent, "And now?")
    assert CORRECTED in server.seen[-1].text
    assert WRONG not in server.seen[-1].text
    assert "f3 1 " in server.seen[-1].text, "the fold is taken back"


@pytest.mark.parametrize("writer", [pytest.param("idle work", marks=pytest.mark.idle), "lcs compact", "a request"])
def test_a_correction_saved_while_a_summary_is_written_counts_or_is_refused(agent, server, proxy, tmp_path, writer):
    summarised(agent, server)
    release = threading.Event()

    def hold_the_summary(_, seen):
        if seen.kind == "turn" and writer == "idle work" and not release.is_set():
            ask_to_compact()
        if seen.kind == "summary":
            release.wait(30)
            server.summary = Say(f"{CORRECTED if CORRECTED in seen.text else WRONG} The cart is next.")

    server.intercept = hold_the_summary
    agent.read(1200)
    with ThreadPoolExecutor() as pool:
        if writer == "lcs compact":
            # It runs as a process, since two commands in one process would share their output.
            pool.submit(subprocess.run, [LCS, "compact"], capture_output=True)
        elif writer == "a request":
            ask_to_compact()
            pool.submit(agent.read, 100)
        eventually(lambda: len(server.of_kind("summary")) == 2)
        edit = edit_summary(tmp_path, CORRECTED, expect=None)
        release.set()
    if writer == "idle work":
        proxy.finish_idle_work()
    say(agent, "And now?")

    if edit.exit_code == 0:
        assert CORRECTED in server.of_kind("turn")[-1].text
    else:
        assert CORRECTED in edit.stderr, "the user gets the refused text back"
        assert "The cart is next." in server.of_kind("turn")[-1].text


@pytest.mark.parametrize("command", [["compact"], ["compact", "--undo"]], ids=" ".join)
def test_right_after_a_clear_there_is_nothing_to_compact_or_take_back(agent, server, command):
    summarised(agent, server)
    agent.read(1200)
    lcs("clear")
    lcs(*command, expect=1)
    assert "compaction pending" not in status()["line"]
    say(agent, "Something new.")
    assert "Build the shop." not in server.seen[-1].text
    assert len(server.of_kind("summary")) == 1


def test_an_undo_stops_at_a_clear(agent, server):
    summarised(agent, server)
    lcs("clear")
    say(agent, "Something new.")
    lcs("compact", "--undo", expect=1)
    say(agent, "And now?")
    assert "Build the shop." not in server.seen[-1].text


@pytest.mark.parametrize("steps", [11, 13])
def test_a_summary_in_pieces_is_a_compaction_even_if_a_later_piece_fails(agent, server, steps):
    def fail_after_the_first_piece(handler, seen):
        is_a_later_piece = seen.kind == "summary" and len(server.of_kind("summary")) > 1
        return is_a_later_piece and handler.send_json(500, {"error": {"message": "out of memory"}})

    server.intercept = fail_after_the_first_piece
    agent.add_user("Build the shop.")
    for n in range(steps):
        agent.add_reads(10)
        agent.messages[-2]["content"] = filler(900, f"s{n}")  # no drop takes the text of a reply away
    agent.send()

    assert len(server.of_kind("summary")) > 1
    assert prompts.COMPACTED in server.seen[-1].text
    assert status()["compactions"] == 1


@pytest.mark.parametrize("command", ["lcs summary --edit", "lcs compact --undo"])
def test_why_names_the_command_that_cost_the_cache(agent, server, tmp_path, command):
    summarised(agent, server)
    agent.read(2000)
    if command == "lcs summary --edit":
        edit_summary(tmp_path, CORRECTED)
    else:
        lcs("compact", "--undo")
    say(agent, "And now?")
    why = " ".join(lcs("why").stdout.split())
    assert "own pruning" not in why
    assert command in why
