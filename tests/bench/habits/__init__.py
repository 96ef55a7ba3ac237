"""Whether a model copies what a compaction leaves in its own turns: short thoughts, short arguments, and stubs."""

import json
import re
import sys
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from lab import install
from lab.agent import tool
from lab.apis import CHAT
from lab.llama import Llama
from littlecoder_status.dialects.chat_messages import chat_message
from littlecoder_status.watchdog import prompts

from .histories import THOUGHTS, WRITES, made_up_reads, made_up_writes, recorded

TEMPLATE = Path(__file__).with_name("template.jinja")
SAMPLES_OF_THOUGHTS, SAMPLES_OF_CALLS = 10, 6
MOST_POINTS = 5


def replies(url, view, samples, **options):
    """Yield the starts of several replies to one prompt, which the server reads only once."""
    tools = {call.name: tool(call.name, *call.parsed()) for message in view for call in message.calls}
    tools["write"] = tool("write", "path", "content")
    messages = [{"role": "system", "content": "You are a coding agent."}, *map(chat_message, view)]
    body = {"messages": messages, "tools": list(tools.values()), "stream": True, "temperature": 0.8} | options
    for seed in range(samples):
        response = httpx.post(f"{url}{CHAT.path}", json=body | {"seed": seed}, timeout=None, trust_env=False)
        yield CHAT.reply_in_stream(response.raise_for_status().content)


def thinks(reply):
    in_the_text = re.match(r"\s*<think>\s*[^\s<]", reply.text)
    return bool(reply.thought.strip() or in_the_text)


def measure_thinking(url, histories):
    counts = defaultdict(int)
    for name, history in histories.items():
        for form, shortened in THOUGHTS.items():
            count = sum(map(thinks, replies(url, shortened(history).view(), SAMPLES_OF_THOUGHTS, max_tokens=4)))
            print(f"       {name}, {form}: thinks in {count} of {SAMPLES_OF_THOUGHTS}", file=sys.stderr, flush=True)
            counts[form] += count
    total = SAMPLES_OF_THOUGHTS * len(histories)
    figures = ", ".join(f"{form} {count}" for form, count in counts.items())
    lost = (counts["whole"] - counts["as lcs compacts"]) / total * 100
    return f"habits: the model thinks, in {total} replies: {figures} (target: within 5 points)", lost <= MOST_POINTS


def measure_calls(url):
    figures = []
    whole_calls = {}
    for form, shortened in WRITES.items():
        options = {"max_tokens": 36, "chat_template_kwargs": {"enable_thinking": False}}
        got = list(replies(url, shortened(made_up_writes()).view(), SAMPLES_OF_CALLS, **options))
        written = [json.dumps([reply.text, reply.calls]) for reply in got]
        print(f"       {form}: {written}", file=sys.stderr, flush=True)
        calls = [one for one in written if "write" in one and "path" in one]
        whole_calls[form] = sum(bool(re.search(r"content\W+\w", one)) for one in calls)
        stubs = sum(prompts.DROPPED.partition(" ")[0] in one or "an excerpt of" in one for one in written)
        figures.append(f"{form}: {len(calls)} writes, {whole_calls[form]} with content, {stubs} with our notes")
    is_no_worse = whole_calls["as lcs compacts"] >= whole_calls["whole"] - 1
    return f"habits: of {SAMPLES_OF_CALLS} replies, {'; '.join(figures)}", is_no_worse


def measure(folder, upstream, recordings, only):
    with ExitStack() as stack:
        if not upstream:
            flags = ["-m", install.model(capable=True), "--chat-template-file", TEMPLATE, "-fa", "off"]
            upstream = stack.enter_context(closing(Llama(4096, *flags))).url
        url = upstream.rstrip("/").removesuffix("/v1")
        if re.search(only, "calls"):
            yield measure_calls(url)
        histories = {"made up": made_up_reads()} | (recorded(recordings) if recordings else {})
        if histories := {name: history for name, history in histories.items() if re.search(only, name)}:
            yield measure_thinking(url, histories)
