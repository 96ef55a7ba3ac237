"""What only a real llama-server can show."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab import install
from lab.agent import Agent, filler
from lab.apis import CHAT, MESSAGES
from lab.llama import Llama
from lab.models import tiktoken_vocabulary
from lab.product import Proxy, eventually, lcs, status, totals
from lab.scripted import Scripted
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
    assert status()["n_ctx"] == 4096
    assert status()["compactions"] == 1
    assert status()["context_percent"] < 80


@pytest.mark.every_api
def test_a_real_overflow_is_rescued(keep, api):
    server = keep(Scripted(keep(Llama(4096))))
    agent = Agent(keep(Proxy(server.url, LITTLE_CODER_CONTEXT_WINDOW="16384")).url, api)
    agent.ask("Go.")
    for _ in range(5):
        agent.read(900)
    assert len(server.refused) == 1
    assert status()["compactions"] == 1
    assert totals() == server.totals()


@pytest.mark.every_api
def test_clear_and_parallel_calls_suit_a_strict_template(keep, api):
    server = keep(Scripted(keep(Llama(4096))))
    agent = Agent(keep(Proxy(server.url)).url, api)
    agent.ask("Go.")
    while len(server.of_kind("summary")) < 2:
        agent.add_explanation(400).read(100, 150, 50)
    lcs("clear")
    agent.ask("Anew.")
    assert server.refused == []
    assert len(server.seen[-1].messages) == 2


def test_tiktoken_on_the_models_vocabulary_counts_as_the_server_does(keep, tmp_path):
    llama = keep(Llama(4096))
    (tmp_path / "vocabulary").write_bytes(tiktoken_vocabulary())
    encoding = tokenizer.load(tmp_path / "vocabulary")
    for text in [Path(__file__).read_text(), "上下文窗口很小所以每个词都要花时间。" * 50]:
        true = len(llama.ask("POST", "/tokenize", {"content": text})[1]["tokens"])
        assert len(encoding.encode_ordinary(text)) == pytest.approx(true, rel=0.1)


def test_the_wait_for_a_long_prompt_shows_progress(keep):
    proxy = keep(Proxy(keep(Llama(32768, "-b", 512)).url, {}))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Agent(proxy.url, max_tokens=1).ask, filler(17000))
        eventually(
            lambda: re.search(
                r"reading [1-9]\d% of \d\dk at [\d.]+k? tok/s, ~[\d.]+s left", lcs("status", "--tmux").stdout
            )
        )
    assert b"prompt_progress" not in answer.result().content


def test_router_mode_gives_each_model_its_window_and_loads_no_other(keep, tmp_path, api):
    presets = "".join(
        f"[{name}]\nmodel = {install.model()}\nc = {size}\n" for name, size in [("small", 4096), ("org/large", 8192)]
    )
    (tmp_path / "models.ini").write_text(presets)
    llama = keep(Llama(None, "--models-preset", tmp_path / "models.ini"))
    proxy = keep(Proxy(llama.url))
    agent = Agent(proxy.url, api, model="org/large", max_tokens=2)
    agent.add_user("Go.").read(4000)
    loaded = {model["id"]: model["status"]["value"] for model in llama.ask("GET", "/v1/models")[1]["data"]}
    assert status()["n_ctx"] == 8192
    assert loaded["org/large"] == "loaded"
    assert loaded["small"] == "unloaded"
    assert "router" in status()["n_ctx_source"]
    agent.options["model"] = "small"
    agent.read(100)
    assert status()["n_ctx"] == 4096
    assert status()["compactions"] == 1
    assert proxy.saying("estimated") == []


@pytest.mark.parametrize(
    ("api", "headers"), [(CHAT, {"authorization": "Bearer key"}), (MESSAGES, {"x-api-key": "key"})]
)
def test_with_an_api_key_it_probes_counts_and_summarises_with_the_agents(keep, api, headers):
    llama = keep(Llama(4096, "--api-key", "key"))
    Agent(llama.url, api).ask("Go.", expect=401)
    proxy = keep(Proxy(llama.url))
    agent = Agent(proxy.url, api, headers=headers, max_tokens=2)
    agent.add_user("Go.").explain(2200)
    agent.read(800)
    assert status()["n_ctx"] == 4096
    assert status()["compactions"] == 1
    assert proxy.saying("estimated") == proxy.saying("answered") == []
