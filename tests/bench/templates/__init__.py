"""Sends what lcs writes through each chat template in a folder, on a real llama-server."""

import os
import string
from contextlib import closing
from pathlib import Path

from lab.apis import APIS, MESSAGES
from lab.install import Missing
from lab.llama import Llama
from lab.product import Proxy
from lab.scripted import Scripted

from . import reasoning
from .shapes import SHAPES, plain, refusal_of, refusals_at

WINDOW = 4096


class Silent(Llama):
    """It stops before it writes anything: with gpt-oss's template, the tiny model's babble would be a 500."""

    def read(self, api, body):
        key = "stop_sequences" if api is MESSAGES else "stop"
        return super().read(api, body | {key: list(string.printable)})


def takes_tools(server):
    abilities = server.engine.ask("GET", "/props")[1].get("chat_template_caps", {})
    return abilities.get("supports_tool_calls", True) and not refusal_of(plain, server.url)


def measure(_, templates):
    if not templates or not (found := sorted(Path(templates).glob("*.jinja"))):
        raise Missing("Give --templates a folder of .jinja files, such as llama.cpp's models/templates.")
    os.environ["LITTLE_CODER_NO_IDLE_WORK"] = "1"
    tried = failed = 0
    for template in found:
        try:
            llama = Silent(WINDOW, "--chat-template-file", template)
        except RuntimeError:
            continue
        with closing(llama), closing(Scripted(llama)) as server, closing(Proxy(server.url)) as proxy:
            if not takes_tools(server):
                continue
            refusals = refusals_at(proxy.url)
            tried, failed = tried + 1, failed + bool(refusals)
            for shape, refusal in refusals.items():
                yield f"{template.stem} refuses {shape}: {refusal}", False
            for api in APIS if reasoning.is_rendered(llama) else ():
                figure, met = reasoning.removal(server, proxy.url, api)
                yield f"{template.stem}, {api.name}: {figure}", met
    yield f"templates: {tried} of {len(found)} take tools, and {failed} refuse one of {len(SHAPES)} shapes", not failed
