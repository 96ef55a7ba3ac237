"""What only a real llama-server can show."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.agent import Agent, filler
from lab.llama import Llama
from lab.product import Proxy, eventually, lcs, status, totals
from lab.scripted import Scripted
from lab.tiny_model import tiktoken_vocabulary
from littlecoder_status.probes import tokenizer

pytestmark = pytest.mark.live


def test_the_window_is_the_slots_and_follows_a_restart(keep, api):
    llama = keep(Llama(32768, "-np", 4))
    agent = Agent(keep(Proxy(llama.url)).url, api, max_tokens=4)
    agent.ask("Go.")
    for _ in range(4):
        agent.read(900)
    assert status()["n_ctx"] == 8192
    llama.close()
    llama.start(4096)
    agent.read(20)
    assert (status()["n_ctx"], status()["compactions"]) == (4096, 1)
    assert status()["context_percent"] < 80


def test_a_real_overflow_is_rescued(keep, api):
    server = keep(Scripted(keep(Llama(4096))))
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_CONTEXT_WINDOW="16384")).url, api)
    agent.ask("Go.")
    for _ in range(5):
        agent.read(900)
    assert (len(server.refused), status()["compactions"]) == (1, 1)
    assert totals() == server.totals()


def test_clear_and_parallel_calls_suit_a_strict_template(keep, api):
    server = keep(Scripted(keep(Llama(4096))))
    agent = Agent(keep(Proxy(server.url)).url, api)
    agent.ask("Go.")
    while len(server.of_kind("summary")) < 2:
        agent.read(200, 300, 100)
    lcs("clear")
    agent.ask("Anew.")
    assert (server.refused, len(server.seen[-1].messages)) == ([], 2)


def test_tiktoken_on_the_models_vocabulary_counts_as_the_server_does(keep, tmp_path):
    llama = keep(Llama(4096))
    (tmp_path / "vocabulary").write_bytes(tiktoken_vocabulary())
    encoding = tokenizer.load(tmp_path / "vocabulary")
    for text in [Path(__file__).read_text(), "上下文窗口很小所以每个词都要花时间。" * 50]:
        true = len(llama.ask("POST", "/tokenize", {"content": text})[1]["tokens"])
        assert len(encoding.encode_ordinary(text)) == pytest.approx(true, rel=0.1)


def test_the_wait_for_a_long_prompt_shows_progress(keep):
    proxy = keep(Proxy(keep(Llama(16384, "-b", 512)).url, {"wrapped": True}))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Agent(proxy.url, max_tokens=1).ask, filler(8000))
        eventually(lambda: re.search(r"reading [1-9]\d% of \d\.\dk, ~[\d.]+s left", lcs("status", "--tmux").stdout))
    assert b"prompt_progress" not in answer.result().content
