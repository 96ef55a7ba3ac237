"""A person steers from inside real pi, in tmux."""

import os
from pathlib import Path

import pytest

from lab import homes, workload
from lab.apis import Say
from lab.llama import Llama
from lab.marks import slow_except
from lab.product import LCS, conversations, lcs, status
from lab.scripted import Scripted
from lab.stand_in import StandIn
from lab.tmux import Tmux

pytestmark = pytest.mark.live
OWN_WHY = """export default (pi) => pi.registerCommand("why", { handler: (_, ctx) => ctx.ui.notify("ANOTHER WHY") });"""


@pytest.fixture
def pi(keep, server, tmp_path, project):
    def start(version="pi", arguments="", **options):
        server.script.extend(workload.reads(workload.modules(project, 3)))
        environment = homes.pi_environment(tmp_path / "home", server.url, 8192, version=version, **options)
        environment["PATH"] += os.pathsep + str(Path(LCS).parent)
        tmux = keep(Tmux(environment, project, 110, 60))
        tmux.type(f"{LCS} run -- pi {arguments}")
        tmux.wait_for("?/8.2k (auto)")
        return tmux

    return start


def answered(tmux, server, text):
    tmux.type(text)
    tmux.wait_until(lambda screen: "All done." in "\n".join(screen).partition(text)[2], "-S", "-")
    return server.of_kind("turn")[-1]


def typed(tmux, text, shown):
    tmux.type(text)
    tmux.wait_for(shown)


@pytest.mark.parametrize("version", slow_except(["pi"], ["pi", "old-pi", "little-coders-pi"]))
def test_the_slash_commands(pi, server, version):
    tmux = pi(version)
    server.summary = Say("The port is 80")
    typed(tmux, "/pin use Decimal", "Pinned in this run's next conversation")
    answered(tmux, server, "Read them.")
    typed(tmux, "/compact", "which freed")
    typed(tmux, "/summary edit", "The port is 80")
    typed(tmux, "43, with TLS.", "gets your summary")
    typed(tmux, "/context", "tokens are in use")
    typed(tmux, "/why", "The run took")
    typed(tmux, "/undo", "takes the last compaction back")
    typed(tmux, "/handover", "To write one to a file")
    sent = answered(tmux, server, "And now?")
    assert "The port is 8043, with TLS." in sent.text
    assert sent.text.count("use Decimal") == 1
    assert "tokens are in use" not in sent.text
    typed(tmux, "/unpin 1", "Unpinned")
    typed(tmux, "/compact --undo", "Took back")
    assert "cancelled" not in "".join(tmux.screen())
    assert server.of_kind("plain") == []


def test_an_edit_is_refused_and_shown_if_another_summary_came_while_the_editor_was_open(pi, server, project):
    tmux = pi()
    answered(tmux, server, "Read them.")
    server.summary = Say("The port is 80")
    typed(tmux, "/compact", "which freed")
    server.script.extend(workload.reads(workload.modules(project, 3)))  # for the next summary to free
    answered(tmux, server, "And now?")
    typed(tmux, "/summary edit", "The port is 80")
    server.summary = Say("A newer summary.")
    lcs("compact", conversations()[0]["id"])
    typed(tmux, "43, with TLS.", "nothing was saved")
    tmux.wait_for("The port is 8043, with TLS.")
    assert lcs("summary").stdout == "A newer summary.\n"


def test_a_clone_inherits_and_a_new_session_does_not(keep, pi, server, project):
    (project / "why.js").write_text(OWN_WHY)
    tmux = pi(arguments="-e why.js", other=keep(Scripted(StandIn(8192))).url)
    answered(tmux, server, "Read them.")
    typed(tmux, "/why", "ANOTHER WHY")
    typed(tmux, "!!lcs pin use Decimal", 'Pinned in "Read them."')
    typed(tmux, "/compact", "which freed")
    typed(tmux, "!!lcs handover | head -1", "begun in another conversation")
    typed(tmux, "/clone", "loned")
    assert "use Decimal" in answered(tmux, server, "In the clone.").text
    assert [row["compactions"] for row in conversations()] == [0, 1]
    typed(tmux, "/new", "New session")
    typed(tmux, "!!lcs pin use floats", "next conversation")
    answered(tmux, server, "Afresh.")
    assert lcs("pin").stdout == "1. use floats\n"


def test_the_footer_names_another_model_at_once(keep, server, tmp_path, project):
    environment = homes.pi_environment(tmp_path / "home", server.url, 8192, other=server.url)
    tmux = keep(Tmux(environment, project))
    typed(tmux, f"{LCS} run -- pi", "(auto)")
    answered(tmux, server, "Hello.")
    tmux("send-keys", "C-p")
    tmux.wait_until(lambda screen: any("(auto)" in row and row.endswith("remote") for row in screen))


def test_requests_that_go_round_lcs_are_told_of(pi, server, project):
    (project / "round.js").write_text(
        f"""export default () => {{
            const usual = fetch;
            globalThis.fetch = (url, ...rest) => usual(String(url).replace(/^http:..[^/]+/, "{server.url}"), ...rest);
        }};"""
    )
    tmux = pi(arguments="-e round.js")
    server.script.clear()
    typed(tmux, "Hello.", "lcs is not protecting this run")
    assert not any("?/8.2k (auto)" in row for row in tmux.screen())


@pytest.mark.slow
def test_little_coder_goes_through_compactions(keep, tmp_path, project):
    server = keep(Scripted(keep(Llama(16384, hybrid=True))))
    reads = workload.reads(workload.modules(project, 30))
    for n in range(5):
        server.script.extend([*reads[n * 6 : n * 6 + 6], Say(f"Answer {n}.")])
    environment = homes.little_coder_environment(tmp_path / "home", server.url, 16384)
    tasks = [f"Task {n}: read six more modules." for n in range(5)]
    command = [LCS, "run", "--", "little-coder", "--model", "llamacpp/qwen3.6-35b-a3b", "-p", *tasks]

    done = workload.run(command, environment, project)

    assert "Answer 4." in done.stdout, done.stderr
    assert server.refused == []
    assert status()["compactions"] >= 1
    assert all(task in server.seen[-1].text for task in tasks)
