"""Measures how much of 32k the first request of a real agent takes, with its tools shrunk and with them whole."""

import json
from contextlib import closing
from functools import partial

from lab import homes, install, workload
from lab.llama import Llama
from lab.product import LCS
from lab.scripted import Scripted

WINDOW = 32768
MCP_SERVERS = ("playwright", "github")
"""Their tools are listed and never called, so they need neither a browser nor a token."""


class CountingLlama(Llama):
    """This server counts each prompt, which is much quicker than reading it."""

    def read(self, api, body):
        return 200, (workload.tokens_of(api.as_chat(body), self), 0)


def first_request(folder, llama, set_up, command, **settings):
    project = folder / "project"
    project.mkdir(parents=True)
    with closing(Scripted(llama)) as server:
        environment = set_up(folder / "home", server.url, WINDOW) | settings
        environment["LITTLE_CODER_STATE_DIR"] = str(folder / "state")
        done = workload.run([LCS, "run", "--", *command, "Say hello."], environment, project)
        assert done.returncode == 0, done.stdout + done.stderr
        return server.of_kind("turn")[0]


def tokens_of_the_tools(request, llama):
    return request.prompt - workload.tokens_of(request.body | {"tools": None, "chat_template_kwargs": {}}, llama)


def measure(folder):
    mcp = {name: install.mcp_server(name) for name in MCP_SERVERS}
    cases = [
        (
            "opencode with playwright and github",
            partial(homes.opencode_environment, mcp=mcp),
            ["opencode", "run"],
            35.8,
        ),
        # Without --yolo, a headless qwen-code leaves out the tools that edit and run, which a user's session has.
        ("qwen-code", homes.qwen_environment, ["qwen", "--yolo", "-p"], 44.3),
    ]
    with closing(CountingLlama(WINDOW)) as llama:
        for name, set_up, command, target in cases:
            agent = command[0]
            small = first_request(folder / agent / "small", llama, set_up, command)
            whole = first_request(folder / agent / "whole", llama, set_up, command, LITTLE_CODER_NO_SLIM_TOOLS="1")
            if agent == "opencode":
                offered = json.dumps(small.body["tools"])
                assert all(f'"{server}_' in offered for server in MCP_SERVERS), "an MCP server did not start"
            yield (
                f"{name} starts at {small.prompt / WINDOW:.1%} of 32k (target {target}%): {small.prompt} tokens, "
                f"of which {tokens_of_the_tools(small, llama)} are its {len(small.body['tools'])} tools; "
                f"with LITTLE_CODER_NO_SLIM_TOOLS=1, {whole.prompt / WINDOW:.1%}: {whole.prompt} tokens",
                small.prompt <= WINDOW * target / 100,
            )
