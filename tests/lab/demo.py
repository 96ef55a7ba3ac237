"""The main job, where a person can watch it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress

from .agent import Agent, client, filler, tool
from .install import Missing
from .llama import Llama, free_port
from .product import LCS, eventually, status, users_variables
from .scripted import Scripted
from .stand_in import StandIn

WINDOW = 8192
PAUSE = 0.7 if sys.stdout.isatty() else 0


def narrate(text):
    time.sleep(PAUSE * 2)
    print(f"\n# {text}", flush=True)


def engine():
    try:
        llama = Llama(WINDOW)
    except Missing as reason:
        narrate(f"{reason}\n# Running on the tests' STAND-IN server instead: its token counts are not a real model's.")
        return StandIn(WINDOW)
    narrate(f"A real llama-server reads every prompt, in a window of {WINDOW} tokens.")
    return llama


def command(*arguments):
    print(f"$ lcs {' '.join(arguments)}", flush=True)
    subprocess.run([LCS, *arguments], check=True)


def story(agent, server, log_size):
    def read(size, until=lambda now: True):
        for _ in range(20):
            agent.read(size)
            time.sleep(PAUSE)
            if until(status()):
                return

    narrate("The scripted agent reads one file after another. Above 70% the line turns amber.")
    agent.ask("Find out why the parser drops comments.")
    agent.add_calls(("read", {"path": "parser.ini"}, f"{filler(100)}\nkeep_comments = false\n{filler(100)}")).send()
    read(600, until=lambda now: now["context_percent"] > 60)
    read(150, until=lambda now: now["context_percent"] > 70)
    narrate("It reads a file larger than the window. The read-guard cuts that to 30 lines.")
    read(9000)
    narrate("It goes on. At 80% the watchdog compacts, in mid-run, by dropping old outputs.")
    read(300, until=lambda now: now["compactions"])
    narrate("The model wants a dropped line back, and runs `lcs recall keep comments` in its shell.")
    agent.add_calls(("bash", {"command": "lcs recall keep comments"}, "lcs: command not found")).send()
    narrate("In the place of the shell's answer, it reads:")
    print("\n".join(f"#   {line}" for line in server.seen[-1].messages[-1]["content"].splitlines()), flush=True)
    narrate("The user asks for a summary, and then looks at what fills the window.")
    command("compact")
    read(300)
    command("context")
    narrate("The user pastes a huge log. Their words are kept whole, so a compaction soon has nothing to free.")
    agent.ask("Explain this log.\n" + filler(log_size, "log"))
    read(150, until=lambda now: now["watchdog"] == "paused")
    narrate("The user starts afresh, and asks something new.")
    command("clear")
    agent.ask("Now add a test for it.")
    read(600)


def is_up(url):
    with suppress(Exception):
        return client().get(url)


def main():
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        for name in set(users_variables()) - {"NO_COLOR", "COLUMNS"}:
            del os.environ[name]
        os.environ["LITTLE_CODER_STATE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ["LITTLE_CODER_NO_IDLE_WORK"] = "1"  # the narration's pauses are not the user's
        server = stack.enter_context(closing(Scripted(stack.enter_context(closing(engine())))))
        narrate("The agent and the model's replies are SCRIPTED. Lines without # are lcs's own output.")
        port = free_port()
        proxy = stack.enter_context(subprocess.Popen([LCS, "serve", "--upstream", server.url, "--port", str(port)]))
        stack.callback(proxy.send_signal, signal.SIGTERM)
        eventually(lambda: is_up(f"http://127.0.0.1:{port}/props"))
        agent = Agent(f"http://127.0.0.1:{port}", tools=[tool("read", "path"), tool("bash", "command")])
        story(agent, server, log_size=6000 if isinstance(server.engine, StandIn) else 5100)
        cached = min(summary.cached / summary.prompt for summary in server.of_kind("summary"))
        narrate(f"The server refused {len(server.refused)} of {len(server.seen)} requests.")
        print(f"# Every summary request was at least {cached:.0%} cached.")


if __name__ == "__main__":
    main()
