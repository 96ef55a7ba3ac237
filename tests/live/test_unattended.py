"""What a run that nobody watches can meet on a real llama-server."""

import shlex
import threading
import time
from pathlib import Path

import pytest

from lab import homes, workload
from lab.agent import Agent, tool
from lab.apis import APIS
from lab.llama import Llama
from lab.product import LCS, Proxy, conversations, lcs, status

pytestmark = [pytest.mark.live, pytest.mark.outage]
OUTAGE_SECONDS = 17
"""Longer than pi's own retries last."""


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
def test_schemas_that_the_server_makes_no_grammar_of(keep, api):
    awkward = {
        "long": {"type": "array", "items": {"type": "string", "maxLength": 50000}, "minItems": 5000},
        "lost": {"$ref": "#/$defs/missing"},
        "odd": {"type": "array", "items": {"type": "text"}},
    }
    llama = keep(Llama(4096))
    proxy = keep(Proxy(llama.url))
    for name, schema in awkward.items():
        offered = tool(name, "value")
        offered["function"]["parameters"]["properties"]["value"] = schema
        options = {"tools": [tool("read", "path"), offered], "max_tokens": 2}
        is_refused = Agent(llama.url, api, **options).ask("Go.", expect=None).is_error
        assert is_refused or name == "long"  # older builds take large limits
        Agent(proxy.url, api, **options).ask(f"Use {name}.")
        assert (f"a grammar of the tool {name}," in lcs("log").stdout) == is_refused


@pytest.mark.slow
def test_pi_finishes_its_task_across_a_kill_and_a_restart(keep, tmp_path, project):
    """The tiny model really writes, held by its grammar to a reply that takes a while and then ends."""
    words = " ".join(f"word{letter}{other}" for letter in "abcdefghij" for other in "klmnopqrst")
    grammar = Path(tmp_path, "reply.gbnf")
    grammar.write_text(f'root ::= "{words} and done."')
    llama = keep(Llama(8192, "--grammar-file", grammar))
    environment = homes.pi_environment(tmp_path / "home", llama.url, 8192)

    def kill_in_mid_reply_and_restart():
        while not any(
            slot["next_token"][0]["n_decoded"] for slot in llama.ask("GET", "/slots")[1] if "next_token" in slot
        ):
            time.sleep(0.01)
        llama.kill()
        time.sleep(OUTAGE_SECONDS)
        llama.start(4096, "--grammar-file", grammar)

    saboteur = threading.Thread(target=kill_in_mid_reply_and_restart, daemon=True)
    saboteur.start()
    done = workload.run([LCS, "run", "--", "pi", "--no-tools", "-p", "Say the words."], environment, project)
    saboteur.join(60)

    assert done.returncode == 0, done.stderr
    assert done.stdout.strip().endswith("and done.")
    assert "The server was away for" in lcs("log").stdout
    assert status()["n_ctx"] == 4096


def test_the_command_at_the_end_of_a_run_resumes_it_under_lcs(server, tmp_path, project):
    environment = homes.pi_environment(tmp_path / "home", server.url, 4096)
    first = workload.run([LCS, "run", "--", "pi", "-p", "Remember the plum."], environment, project)
    lcs("pin", "Never deploy.", "--conversation", conversations()[0]["id"])
    _, *resume = shlex.split(first.stderr.splitlines()[-1])
    workload.run([LCS, *resume, "-p", "Which fruit?"], environment, project)
    assert all(text in server.of_kind("turn")[-1].text for text in ("the plum", "Never deploy.", "Which fruit?"))
    assert len(conversations()) == 1
