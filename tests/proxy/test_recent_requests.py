"""Reading a request with the help of recent ones gives exactly what reading it afresh gives."""

import gc
import json
import weakref
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab.agent import Agent
from lab.apis import APIS
from littlecoder_status.dialects import CHAT, dialect_for
from littlecoder_status.dialects.values import MALFORMED
from littlecoder_status.proxy import limits, recent
from littlecoder_status.proxy.recent import Parsed, RecentRequests
from littlecoder_status.upstream import Refusal
from littlecoder_status.watchdog.messages import Call, Message
from littlecoder_status.watchdog.profiles import PI
from littlecoder_status.watchdog.transcript.transcript import Transcript, reply_name

TEXTS = ["Go.", "Done.", "", "\ud83d", "é😀\u2028", '"}],\\', "<system-reminder>Plan.</system-reminder>"]
VALUES = [1, 10, 1.0, 1.5, True, None, float("nan"), "1", [], {}, [1], [1, 2], [10], {"a": 1, "b": 2}, {"b": 2, "a": 1}]
FIELDS = ["model", "max_tokens", "messages", "input", "tools", "other"]
STRAY_BYTES = [b"", b",", b"]", b"}", b"[", b'"', b"0", b"e1", b" ", b"\x0c", b"\xff", b"\xef\xbb\xbf"]


def afresh(dialect, raw):
    warning = limits.check_size(raw)
    body = limits.parse(raw)
    try:
        return Parsed(body, warning, dialect.read(dialect.steadied(body)))
    except MALFORMED:
        return Parsed(body, warning, None)


def outcome(read, dialect, raw):
    """Gives all that follows from a request as text, since `==` overlooks the order of keys, and 1 for True."""
    try:
        parsed = read(dialect, raw)
    except Refusal as refusal:
        return str(refusal)
    if not parsed.prompt:
        return repr(parsed)
    transcript = Transcript.of(parsed.prompt)
    parts = [transcript.parts(at) for at in range(len(transcript))]
    written = dialect.write(parsed.body, transcript.messages)
    return repr((parsed, transcript.profile.name, transcript.marks, parts, written))


def change(agent, random):
    move = random.choice(["speak", "speak", "reply", "call", "call", "repeat", "drop", "rewrite", "tools"])
    text = random.choice(TEXTS)
    if move == "speak":
        agent.add_user(text)
    elif move == "reply":
        agent.messages.append({"role": "assistant", "content": text})
    elif move == "call":
        agent.add_calls((random.choice(["read", "skill"]), {"path": text}, text))
    elif move == "repeat":
        agent.messages += agent.messages[-1:]
    elif move == "tools":
        agent.as_(random.choice(["pi", "opencode", "qwen-code"]))
    elif agent.messages:
        at = random.randrange(len(agent.messages))
        agent.messages[at : at + 1] = [] if move == "drop" else [agent.messages[at] | {"content": text}]


def spelled(fields, space, escapes):
    def spell(value):
        return json.dumps(value, ensure_ascii=escapes, indent=space or None, separators=(f"{space},", f":{space}"))

    members = ",".join(f"{space}{spell(name)}{space}:{space}{spell(value)}{space}" for name, value in fields)
    return f"{space}{{{members}}}{space}".encode("utf-8", "surrogatepass")


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.path)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(random=st.randoms(use_true_random=True), space=st.sampled_from(["", " ", "\r\n\t"]), escapes=st.booleans())
def test_a_request_reads_the_same_whatever_came_before(api, random, space, escapes):
    agent = Agent("", api).add_user("Go.")
    agent.counts_calls = True
    requests = RecentRequests()
    dialect = dialect_for(api.path)
    for _ in range(15):
        change(agent, random)
        fields = list(agent.body.items())
        if random.random() < 0.5:
            fields.append((random.choice(FIELDS), random.choice(VALUES)))
        if random.random() < 0.5:
            random.shuffle(fields)
        raw = spelled(fields, space, escapes)
        if random.random() < 0.2:
            at = random.choice([0, len(raw) - 1, len(raw), random.randrange(len(raw))])
            raw = raw[:at] + random.choice(STRAY_BYTES) + raw[at + random.randrange(2) :]
        assert outcome(requests.read, dialect, raw) == outcome(afresh, dialect, raw)


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.path)
def test_only_the_new_end_is_read(api):
    agent = Agent("", api).add_user("Go.").add_reads(3)
    requests = RecentRequests()
    first = requests.read(dialect_for(api.path), json.dumps(agent.body).encode()).prompt
    second = requests.read(dialect_for(api.path), json.dumps(agent.add_reads(1).body).encode()).prompt
    assert all(old is new for old, new in zip(first.messages, second.messages[:-2], strict=True))
    assert second.tools is first.tools


@pytest.mark.parametrize("field", [b"messages", b"other"])
@pytest.mark.parametrize("depth", [198, 199, 200, 201, 5000])
def test_the_limit_on_depth_holds_at_every_try(field, depth):
    requests = RecentRequests()
    raw = b'{"%s":%s}' % (field, b"[" * depth + b"]" * depth)
    for _ in range(2):
        assert ("too deep" in outcome(requests.read, CHAT, raw)) == (depth >= limits.DEEPEST_NESTING)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32-be"])
def test_other_encodings_are_still_read(encoding):
    assert RecentRequests().read(CHAT, '{"model": "é"}'.encode(encoding)).body == {"model": "é"}


def test_old_requests_are_let_go_and_a_large_one_is_never_kept(monkeypatch):
    monkeypatch.setattr(recent, "MOST_BYTES", 1000)
    requests = RecentRequests()

    def read(text):
        raw = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
        return weakref.ref(requests.read(CHAT, raw).prompt.messages[0])

    messages = [read("a" * 600), read("b" * 600), read("c" * 2000)]
    gc.collect()
    assert [message() is not None for message in messages] == [False, True, False]


def test_what_is_remembered_of_a_message_holds_neither_for_a_copy_nor_elsewhere():
    reply = Message("assistant", calls=(Call("1", "read", "{}"),))
    assert reply_name(reply) != reply_name(replace(reply, calls=()))
    picture = Message("user", "Here.", media=({"type": "image_url"},))
    assert Transcript([reply, Message("tool", call_id="1"), picture], PI).kind(2) == "output"
    assert Transcript([reply, Message("assistant", "Done."), picture], PI).kind(2) == "words"
