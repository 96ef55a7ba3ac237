"""What a session's first message costs after a restart of the server, with real agents on the hybrid model."""

import os
import re
import time
from contextlib import closing

from lab import homes, workload
from lab.llama import ADVISED_FLAGS, Llama
from lab.product import LCS, eventually, lcs
from lab.scripted import Scripted
from lab.tmux import Tmux
from littlecoder_status.paths import store_path

WINDOW = 32768
PATIENCE = 300
# These zones are 26 hours apart, so the second always has a later date than the first.
ONE_DAY = {"TZ": "Etc/GMT+12"}
A_LATER_DAY = {"TZ": "Etc/GMT-14"}
NO_IDLE_WORK = {"LITTLE_CODER_NO_IDLE_WORK": "1"}


class Unstreamed(Llama):
    """The scripted server passes on only whole answers, and lcs asks `/completion` for a stream."""

    def ask(self, method, path, body=None):
        return super().ask(method, path, body | {"stream": False} if path == "/completion" else body)


def readings_ahead():
    return lcs("log", expect=None).stdout.count("tokens ahead of")


def first_message(server, environment, project, command, prompt_shown):
    """Restart the server, start the agent, pause and send a message. Give the fresh tokens of that message."""
    server.engine.close()
    server.engine.start(WINDOW, *ADVISED_FLAGS)
    is_known = store_path().exists() and "LITTLE_CODER_NO_IDLE_WORK" not in environment
    before = readings_ahead()
    source = {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    with closing(Tmux(environment | source, project)) as tmux:
        tmux.type(f"{LCS} run -- {command}")
        eventually(lambda: time.sleep(0.5) or prompt_shown in "\n".join(tmux.screen()), PATIENCE)
        if is_known:
            eventually(lambda: time.sleep(0.5) or readings_ahead() > before, PATIENCE)
        start = len(server.seen)
        tmux.type("Say hello.")
        eventually(lambda: any(seen.kind == "turn" and seen.prompt for seen in server.seen[start:]), PATIENCE)
        eventually(lambda: not server.script, PATIENCE)
        tmux.wait_for("All done.")
        time.sleep(1)  # the agent saves its session
    with_the_opening = [seen for seen in server.seen[start:] if seen.body.get("tools")]
    first_turn = next(at for at, seen in enumerate(with_the_opening) if seen.kind == "turn")
    return server.totals(with_the_opening[: first_turn + 1])["input"]


def measure_opencode(server, folder):
    home = homes.opencode_environment(folder / "opencode", server.url, WINDOW)

    def cost(project, variables):
        (folder / project).mkdir(exist_ok=True)
        return first_message(server, home | variables, folder / project, "opencode", "Ask anything")

    cold = cost("project", ONE_DAY)  # nothing is stored yet, so it is as without idle work
    for name, project, day in [
        ("on the same day", "project", ONE_DAY),
        ("on a later day", "project", A_LATER_DAY),
        ("in another folder", "other", A_LATER_DAY),
    ]:
        fresh = cost(project, day)
        yield f"opencode's first message {name}: {fresh} fresh tokens; {cold} when cold (target under 700)", fresh < 700


def measure_pi(server, folder):
    home = homes.pi_environment(folder / "pi", server.url, WINDOW)
    project = folder / "modules"
    project.mkdir()
    server.script.extend(workload.reads(workload.modules(project, 3)))
    first_message(server, home | NO_IDLE_WORK, project, "pi", "(auto)")
    fresh, cold = (first_message(server, home | off, project, "pi -c", "(auto)") for off in ({}, NO_IDLE_WORK))
    yield (
        f"a resumed pi's first message: {fresh} fresh tokens; {cold} without idle work (target under 100)",
        fresh < 100,
    )


def measure(folder, only=""):
    with closing(Unstreamed(WINDOW, hybrid=True)) as llama, closing(Scripted(llama)) as server:
        for name, measure_one in [("opencode", measure_opencode), ("pi", measure_pi)]:
            if re.search(only, name):
                yield from measure_one(server, folder)
