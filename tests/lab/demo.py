"""The main job, where a person can watch it."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress

from .agent import Agent, client, filler, tool
from .apis import Say
from .install import Missing
from .llama import Llama, free_port
from .misbehaving import reasoning_loop
from .product import LCS, eventually, status, users_variables
from .scripted import Scripted
from .stand_in import StandIn

WINDOW = 8192
READ_AFTER_THE_SUMMARY = 300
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


class Session:
    """The agent and the model in step: the agent's history has exactly the replies that the server gave."""

    def __init__(self, agent, server):
        self.agent, self.server = agent, server
        self.files = 0

    def ask(self, text, reply=None):
        """Sends a message of the user's. Unless `reply` is given, the model then reads another file."""
        self._send({"role": "user", "content": text}, reply)

    def give_result(self, text, reply=None):
        """Send the result of the call that the model has just made."""
        [made] = self.agent.messages[-1]["tool_calls"]
        self._send({"role": "tool", "tool_call_id": made["id"], "content": text}, reply)

    def read(self, size, until=lambda now: True, reply=None):
        """Give the model files of this many tokens, until the status meets the condition."""
        for _ in range(20):
            self.give_result(filler(size, f"f{self.files}"), reply)
            if until(status()):
                return

    def _send(self, message, reply):
        if reply is None:
            self.files += 1
            reply = call("read", path=f"src/file{self.files}.py")
        self.server.script.append(reply)
        self.agent.messages.append(message)
        self.agent.send()
        self.agent.add_reply()
        time.sleep(PAUSE)


def call(name, **arguments):
    return Say(calls=[(f"call_{secrets.token_hex(12)}", name, arguments)])


def story(session, log_size):
    narrate("The scripted agent reads one file after another. Above 70% the line turns amber.")
    session.ask("Find out why the parser drops comments.", reply=call("read", path="parser.ini"))
    session.give_result(f"{filler(100)}\nkeep_comments = false\n{filler(100)}")
    session.read(600, until=lambda now: now["context_percent"] > 60)
    session.read(150, until=lambda now: now["context_percent"] > 70)
    narrate("It reads a file larger than the window. The read-guard cuts that to 30 lines.")
    session.read(9000)
    narrate("It goes on. At 80% the watchdog compacts, in mid-run, by dropping old outputs.")
    session.read(300, until=lambda now: now["compactions"])
    narrate("The model wants a dropped line back, and runs `lcs recall keep comments` in its shell.")
    session.read(100, reply=call("bash", command="lcs recall keep comments"))
    session.give_result("lcs: command not found", reply=Say("A setting in parser.ini switches comments off."))
    narrate("In the place of the shell's answer, it reads:")
    recalled = session.server.of_kind("turn")[-1].messages[-1]["content"]
    print("\n".join(f"#   {line}" for line in recalled.splitlines()), flush=True)
    narrate("The user asks for a summary, has one more file read, and then looks at what fills the window.")
    command("compact")
    session.ask("Does anything else use that setting?")
    session.read(READ_AFTER_THE_SUMMARY, reply=Say("Nothing else does."))
    command("context")
    narrate("The user pastes a huge log. Their words are kept whole, so a compaction soon has nothing to free.")
    session.ask("Explain this log.\n" + filler(log_size, "log"))
    session.read(150, until=lambda now: now["watchdog"] == "paused")
    session.read(10, reply=Say("The log shows a cat."))
    narrate("The user starts afresh, and asks something new. That rearms the watchdog.")
    command("clear")
    session.ask("Now add a test for it.")
    narrate("The model's reasoning begins to repeat one sentence. lcs stops it, and has it go on from before the loop.")
    session.server.script.append(reasoning_loop())
    session.read(600, reply=Say("I added the test."))
    narrate(f"The agent got one reply, which ends: {session.agent.reply.text}")


def is_up(url):
    with suppress(Exception):
        return client().get(url)


def main():
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        for name in set(users_variables()) - {"NO_COLOR", "COLUMNS"}:
            del os.environ[name]
        os.environ["LITTLE_CODER_STATE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(closing(Scripted(stack.enter_context(closing(engine())))))
        narrate("The agent and the model's replies are SCRIPTED. Lines without # are lcs's own output.")
        port = free_port()
        proxy = stack.enter_context(subprocess.Popen([LCS, "serve", "--upstream", server.url, "--port", str(port)]))
        stack.callback(proxy.terminate)
        eventually(lambda: is_up(f"http://127.0.0.1:{port}/props"))
        agent = Agent(f"http://127.0.0.1:{port}", tools=[tool("read", "path"), tool("bash", "command")])
        story(Session(agent, server), log_size=6000 if isinstance(server.engine, StandIn) else 5100)
        cached = min(summary.cached / summary.prompt for summary in server.of_kind("summary"))
        narrate(f"The server refused {len(server.refused)} of {len(server.seen)} requests.")
        print(f"# Every summary request was at least {cached:.0%} cached.")


if __name__ == "__main__":
    main()
