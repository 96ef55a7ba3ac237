"""`lcs summary`, and correcting a summary with `--edit`."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.apis import Say
from lab.product import LCS, ask_to_compact, eventually, lcs, status
from lab.programs import write_program
from lab.steering import CORRECTED, WRONG, edit_summary, summarise_wrongly
from lab.stories import ready_to_compact
from littlecoder_status.shell import command_line
from littlecoder_status.watchdog import prompts


def save_in_the_editor(tmp_path, content, expect=0):
    script = tmp_path / "editor.py"
    script.write_text(f"import pathlib, sys; pathlib.Path(sys.argv[1]).write_bytes({content!r})")
    return lcs(
        "summary", "--edit", env={"VISUAL": None, "EDITOR": command_line([sys.executable, str(script)])}, expect=expect
    )


@pytest.mark.parametrize("editor", ["code --wait", '"{launcher}" --wait'])
def test_the_editor_may_be_a_launcher_with_arguments(agent, server, tmp_path, editor):
    summarise_wrongly(agent, server)
    (folder := tmp_path / "Program Files").mkdir()
    source = f"import pathlib, sys; assert sys.argv[1] == '--wait'; pathlib.Path(sys.argv[2]).write_text({CORRECTED!r})"
    launcher = write_program(folder / "code", source)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    lcs("summary", "--edit", env={"VISUAL": editor.format(launcher=launcher), "PATH": path})
    assert lcs("summary").stdout == f"{CORRECTED}\n"


def test_an_editor_that_cannot_be_started_changes_nothing(agent, server):
    summarise_wrongly(agent, server)
    assert "Error" in lcs("summary", "--edit", env={"VISUAL": '"code --wait'}, expect=1).stderr
    assert lcs("summary").stdout == f"{WRONG}\n"


def test_a_corrected_summary_is_used_from_the_next_request_on(agent, server, tmp_path):
    ready_to_compact(agent)
    assert "has no summary" in lcs("summary", expect=1).stderr
    server.summary = Say("The port is 80.")
    lcs("compact")
    assert lcs("summary").stdout == "The port is 80.\n"
    save_in_the_editor(tmp_path, b"\xef\xbb\xbfThe port is 8443.\r\nIt needs TLS.\r\n")
    agent.ask("Now write the second part.")
    assert f"{prompts.SUMMARY}\nThe port is 8443.\nIt needs TLS.\n\n" in server.seen[-1].text
    agent.add_reads(3400).add_reads(3400).ask("Here is a third task, about part 3.")
    assert "by folding" in lcs("log").stdout
    assert f"{prompts.SUMMARY}\nThe port is 8443.\nIt needs TLS.\n\n{prompts.USER}\nNow write" in server.seen[
        -1
    ].text.replace("# You answered\nAll done.\n\n", "")
    assert "port is 80." not in server.seen[-1].text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b" \n", "empty"), (b"long " * 2000, "long long"), (b"\xff", "UTF-8")],
    ids=["empty", "long", "no text"],
)
def test_a_correction_that_cannot_be_used_changes_nothing(agent, tmp_path, content, cause):
    ready_to_compact(agent)
    lcs("compact")
    before = lcs("summary").stdout
    assert cause in save_in_the_editor(tmp_path, content, expect=1).stderr
    assert lcs("summary").stdout == before


def test_a_correction_stays_when_a_fold_is_taken_back(agent, server, tmp_path):
    summarise_wrongly(agent, server)
    agent.add_reads(3000).add_reads(3200)
    agent.ask("A third task.")
    assert (status()["compactions"], len(server.of_kind("summary"))) == (2, 1)
    edit_summary(tmp_path, CORRECTED)

    lcs("compact", "--undo")

    assert lcs("summary").stdout == f"{CORRECTED}\n"
    server.engine.window *= 2  # so that the next request does not fold it anew
    agent.ask("And now?")
    assert CORRECTED in server.seen[-1].text
    assert WRONG not in server.seen[-1].text
    assert "f3 1 " in server.seen[-1].text, "the fold is taken back"


@pytest.mark.parametrize("writer", [pytest.param("idle work", marks=pytest.mark.idle), "lcs compact", "a request"])
def test_a_correction_saved_while_a_summary_is_written_counts_or_is_refused(agent, server, proxy, tmp_path, writer):
    summarise_wrongly(agent, server)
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
    agent.ask("And now?")

    if edit.exit_code == 0:
        assert CORRECTED in server.of_kind("turn")[-1].text
    else:
        assert CORRECTED in edit.stderr, "the user gets the refused text back"
        assert "The cart is next." in server.of_kind("turn")[-1].text


def test_a_fold_is_no_mend_and_the_summary_command_shows_its_handover(agent, proxy, server):
    agent.ask("Task 0.")
    for number in range(1, 5):
        agent.read(1800)
        agent.ask(f"Task {number}.")
    assert proxy.saying("folding")
    assert "Mended" not in lcs("log").stdout
    shown = lcs("summary")
    assert server.seen[-1].messages[1]["content"].startswith(shown.stdout.strip())
    assert "has no summary" in shown.stderr
    assert "has no summary" in lcs("summary", "--edit", expect=1).stderr
