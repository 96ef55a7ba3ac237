"""Whether a real model calls tools worse when their definitions are slim, or only signatures, than when whole.

The tools are other people's, so they come from a folder: the lists of the MCP servers playwright, github and
chrome-devtools as opencode sends them, and opencode's own. An upstream has to be a llama-server whose model writes
its calls as JSON inside `<tool_call>`.
"""

import json
import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from lab import install
from lab.llama import Llama

from .forms import FORMS, definitions_in
from .model import Model
from .requests import REQUESTS, has_right_arguments

TEMPLATE = Path(__file__).parents[1] / "retention" / "template.jinja"


def measure(folder, tools, upstream, only):
    if not tools:
        raise install.Missing("It needs real tool lists. Give --tools FOLDER.")
    definitions = definitions_in(Path(tools), REQUESTS)
    with ExitStack() as stack:
        if not upstream:
            flags = ["-m", install.model(capable=True), "-t", 2, "-fa", "off", "--chat-template-file", TEMPLATE]
            upstream = stack.enter_context(closing(Llama(8192, *flags))).url
        model = Model(upstream)
        for form, shown in FORMS.items():
            if re.search(only, form):
                yield f"tool calls, {form}: {score(model, form, shown(definitions))}", True


def score(model, form, tools):
    before_the_request = model.prompt("A request.", tools).partition("A request.")[0]
    if not all(name in before_the_request for name in REQUESTS):
        raise install.Missing(f"The server's template does not print the tools ({form}) before the request.")
    verdicts = []
    for tool, requests in REQUESTS.items():
        for request, labels in requests:
            call = model.call(request, tools)
            verdicts.append(verdict_on(call, tool, labels))
            print(f"       {form}, {verdicts[-1]}: {request} {call!r}", file=sys.stderr, flush=True)
    right_tool = len(verdicts) - verdicts.count("wrong tool")
    return (
        f"{model.tokens_of(tools):,} tokens; of {len(verdicts)} requests, the right tool in {right_tool}, "
        f"and also the right arguments in {verdicts.count('right')}"
    )


def verdict_on(call, tool, labels):
    if not call.startswith(f'{{"name": "{tool}"'):
        return "wrong tool"
    try:
        arguments = json.JSONDecoder().raw_decode(call)[0].get("arguments")
    except ValueError:
        arguments = None
    return "right" if has_right_arguments(arguments, labels) else "wrong arguments"
