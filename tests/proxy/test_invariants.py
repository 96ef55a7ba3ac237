"""What holds for every conversation, in each API."""

import itertools
import random

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from lab import ugly
from lab.agent import Agent, filler
from lab.apis import APIS, Say
from lab.branching import Tree, foreign_secrets, telling_summary
from lab.product import Proxy, ask_to_compact, latest_id, lcs, status, totals
from littlecoder_status.dialects import dialect_for
from littlecoder_status.dialects.sse import Splitter

WINDOW = 4096
LIMIT = WINDOW - 256
NUMBERS = itertools.count()

SIZES = st.sampled_from([1, 60, 300, 900, 2500, 6000])
STEPS = st.lists(
    st.tuples(st.just("read"), st.lists(SIZES, min_size=1, max_size=4), st.booleans())
    | st.tuples(st.sampled_from(["user", "steer"]), st.sampled_from([1, 100, 700]), st.booleans())
    | st.tuples(st.sampled_from(["compact", "unsent"]), st.none(), st.none()),
    min_size=4,
    max_size=14,
)


@pytest.mark.every_api
@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])  # shrinking over the wire takes minutes
@given(steps=STEPS, system=st.sampled_from([1, 700, 1600]), summary=st.sampled_from([0, 40, 3000]))
def test_what_we_forward(proxy, server, api, steps, system, summary):
    server.engine.window, server.summary = WINDOW, Say(filler(summary, "summary") * bool(summary))
    server.seen.clear()
    request = f"Task {next(NUMBERS)}."
    agent = Agent(proxy.url, api, system=filler(system, "rule"))
    agent.ask(request)
    previous = server.seen[-1]
    for kind, size, flag in steps:
        if kind == "compact":
            ask_to_compact()
            continue
        if kind == "unsent":  # as when a session goes on for a while without us
            agent.add_reads(2000).add_reads(2000)
            continue
        if kind == "read":
            agent.add_reads(*size, thought="Let me think. " * 10 * flag)
        elif kind == "steer":
            request = f"Task {next(NUMBERS)}. {filler(size, 'ask')}"
            agent.add_reads(900 if flag else 1).messages.append({"role": "user", "content": request})
        else:
            request = f"Task {next(NUMBERS)}. {filler(size, 'ask')}"
            agent.add_user(request, after=filler(400 if flag else 1, "answer"))
        compactions = status()["compactions"]
        agent.send()
        sent = server.seen[-1]
        assert server.refused == [], "it is valid for a strict template, and the server has room for it"
        assert sent.prompt <= LIMIT, "it fits, as each of these can"
        assert request in sent.text
        if status()["compactions"] == compactions:
            assert sent.messages[: len(previous.messages)] == previous.messages
        previous = sent
    assert totals() == server.totals()
    assert proxy.saying("failed") == []


@pytest.mark.every_api
@settings(max_examples=5, phases=[Phase.generate])
@given(seed=st.integers(), window=st.sampled_from([2048, 2048, 4096]))
def test_however_ugly_a_conversation_is(proxy, server, api, seed, window):
    chance, server.engine.window = random.Random(seed), window
    agent, previous, newest_words = Agent(proxy.url, api), None, None
    for _ in range(8):
        newest_words = ugly.grow(agent, chance, window) or newest_words
        compactions = status()["compactions"] if previous else 0
        agent.send()
        sent = server.seen[-1]
        assert server.refused == [], "a strict template accepts it"
        assert sent.prompt <= window - 256, "it fits"
        assert newest_words in sent.text
        if previous and status()["compactions"] == compactions:
            assert sent.messages[: len(previous.messages)] == previous.messages
        previous = sent


@pytest.fixture
def two_proxies(keep, server):
    return [keep(Proxy(server.url)).url for _ in range(2)]


@settings(max_examples=4, phases=[Phase.generate])
@given(seed=st.integers(), counts_calls=st.booleans(), api=st.sampled_from(APIS))
def test_a_branch_owns_its_edits(server, two_proxies, seed, counts_calls, api):
    chance, server.engine.window = random.Random(seed), 2048
    server.reply = lambda seen: telling_summary(seen) if seen.kind == "summary" else Say("Done.")
    agent = Agent("", api)
    agent.counts_calls = counts_calls
    tree, last_prompts = Tree(agent, chance), {}
    for turn in range(24):
        if turn:
            tree.grow(chance.choice([100, 500, 900]))
        agent, compactions = tree.agent, status()["compactions"] if turn else 0
        agent.url = chance.choice(two_proxies)
        if turn and chance.random() < 0.15:
            ask_to_compact()
        agent.send()
        sent, previous = server.seen[-1], last_prompts.get(agent, [])
        assert server.refused == []
        assert foreign_secrets(sent, agent) == set()
        if status()["compactions"] == compactions:
            assert sent.messages[: len(previous)] == previous
        last_prompts[agent] = sent.messages
        if chance.random() < 0.15:
            lcs("pin", "--conversation", latest_id(), f"Keep rule {turn}.")


def meter(api, chunks):
    reader, splitter = dialect_for(api.path).reader(), Splitter()
    events = [event for chunk in chunks for event in splitter.feed(chunk)]
    for event in events:
        reader.feed(event)
    assert b"".join(events) + splitter.rest == b"".join(chunks)
    return reader.usage, reader.reply, reader.finished


@settings(max_examples=15)
@given(api=st.sampled_from(APIS), text=st.text(max_size=8), newline=st.sampled_from([b"\n", b"\r\n"]))
@example(api=APIS[0], text="a\u2028\x85字🦙", newline=b"\r\n")
def test_a_stream_split_at_any_byte_meters_the_same(api, text, newline):
    stream = b"".join(api.stream({}, Say(text), 7, 3)).replace(b"\n", newline)
    usage, reply, finished = whole = meter(api, [stream])
    assert usage.input == 7
    assert usage.cache_read == 3
    assert usage.output == Say(text).tokens
    assert reply.text == text
    assert finished is True
    assert meter(api, [bytes([byte]) for byte in stream]) == whole
    assert all(meter(api, [stream[:at], stream[at:]]) == whole for at in range(len(stream)))
