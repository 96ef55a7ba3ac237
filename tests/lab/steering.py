"""What a user does to steer a conversation, for tests that see lcs only from outside."""

import sys

from littlecoder_status.shell import command_line

from .apis import Say
from .product import lcs

WRONG, CORRECTED = "The port is 80.", "The port is 8443."


def edit_summary(folder, text, expect=0):
    """Run `lcs summary --edit` with an editor that saves this text."""
    script = folder / "editor.py"
    script.write_text(f"import pathlib, sys; pathlib.Path(sys.argv[1]).write_text({text!r}, 'utf-8')", "utf-8")
    return lcs("summary", "--edit", env={"VISUAL": command_line([sys.executable, str(script)])}, expect=expect)


def compact_and_go_on(agent, server, summary):
    """Run `lcs compact` after the model's answer, and send the next message."""
    server.summary = Say(summary)
    lcs("compact")
    agent.ask("Go on.")
    assert summary in server.of_kind("turn")[-1].text


def summarise_wrongly(agent, server):
    agent.ask("Build the shop.")
    agent.read(1200)
    agent.read(1200)
    compact_and_go_on(agent, server, WRONG)
