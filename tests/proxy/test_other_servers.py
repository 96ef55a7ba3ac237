"""The proxy in front of stand-ins for the servers that are not llama.cpp."""

import pytest

from lab.agent import Agent, filler
from lab.apis import CHAT, MESSAGES, Say, event, events_in
from lab.product import Proxy, ask_to_compact, lcs, status, totals

VLLM = {"/v1/models": {"data": [{"id": "tiny", "owned_by": "vllm", "max_model_len": 8192}]}}
MAXIMUM = "This model's maximum context length is 8192 tokens. However, "
LLAMA = '{"error":{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":8192}}'


@pytest.fixture(autouse=True)
def not_llamacpp(server):
    server.engine.routes.clear()


@pytest.mark.parametrize(
    ("code", "message", "window"),
    [
        (400, MAXIMUM + "your prompt contains at least 8193 input tokens, which exceeds it.", 8192),
        (400, MAXIMUM + "you requested 10024 tokens (9000 in the messages, 1024 in the completion).", 8192),
        (400, "Input length (9000) exceeds model's maximum context length (8192).", 8192),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        (
            500,
            "Trying to keep the first 9000 tokens. The model is loaded with context length of only 8192 tokens",
            8192,
        ),
        (200, "Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)", 8192),
        (200, f"Engine protocol predict request returned 400: {LLAMA}", 8192),
        (400, "the prompt is longer than the context length currently available to the model", 32768),
        (400, "prompt too long; exceeded max context length by 808 tokens", 32768),
        (
            400,
            "Input does not fit in context length. The input has 9000 tokens, "
            "but the context length only supports 8192 tokens.",
            8192,
        ),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).", 8192),
    ],
)
def test_each_servers_overflow_error_triggers_the_rescue(agent, server, code, message, window):
    def refuse(handler, seen):
        if len(server.engine.tokens(seen.api.as_chat(seen.body))) < 8192:
            return False
        error = {"error": {"message": message}}
        return handler.send_events([event(error, "error")]) if code == 200 else handler.send_json(code, error)

    server.intercept = refuse
    agent.add_user("Go.").add_reads(3000).read(3500)
    answer = agent.read(2000)
    assert agent.reply.text == "All done."
    assert "error" not in answer.text
    assert status()["compactions"] == 1
    assert status()["n_ctx"] == window
    assert totals() == server.totals()


@pytest.mark.parametrize("asks", [False, True])
def test_usage_is_asked_for_and_the_agent_gets_the_stream_that_it_expects(proxy, server, asks):
    server.routes |= VLLM
    options = {"stream_options": {"include_usage": True}} if asks else {}
    answer = Agent(proxy.url, **options).ask("Go.")
    assert server.seen[0].body["stream_options"] == {"include_usage": True}
    assert [bool(chunk["choices"]) for chunk in events_in(answer.content)] == [True] * 5 + [False] * asks
    assert status()["input"] == server.seen[0].fresh
    assert "from vLLM's /v1/models" in lcs("status").stderr


@pytest.mark.parametrize("counts", [True, False])
def test_for_vllm_the_output_limit_is_lowered_to_fit(proxy, server, api, counts):
    server.routes |= VLLM | ({"/tokenize": {"count": 4500}} if counts else {})
    agent = Agent(proxy.url, api, max_tokens=4096)
    agent.ask("Go.")
    agent.read(4200)
    limit = server.seen[-1].limit
    assert limit == 8192 - 4500 if counts else 2000 < limit <= 8192 - server.seen[-1].prompt


def test_a_limit_that_is_refused_is_lowered_and_nothing_is_cut(keep, server, api):
    def refuse(handler, seen):
        size = len(server.engine.tokens(seen.api.as_chat(seen.body)))
        message = f"{MAXIMUM}{size} tokens from the input messages and more for the completion were requested."
        return size + seen.body[api.limit_key] > 8192 and handler.send_json(400, {"error": {"message": message}})

    server.intercept = refuse
    Agent(keep(Proxy(server.url)).url, api, max_tokens=8000).add_user("Go.").read(2000)
    assert status()["trims"] == 0


LOADED = {
    "/api/ps": {"models": [{"name": "tiny:latest", "context_length": 8192}]},
    "/api/v1/models": {"models": [{"key": "tiny", "loaded_instances": [{"config": {"context_length": 8192}}]}]},
}
NOT_LOADED = {"/api/ps": {"models": []}, "/api/v1/models": {"models": [{"key": "tiny", "loaded_instances": []}]}}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("route", "before", "text"),
    [
        ("/api/v1/models", NOT_LOADED, filler(9000)),
        ("/api/v1/models", LOADED, "a.b;" * 5000),
        ("/api/ps", NOT_LOADED, filler(9000)),
        ("/api/ps", LOADED, "a.b;" * 5000),
    ],
    ids=["LM Studio loads", "LM Studio, dense text", "Ollama loads", "Ollama, dense text"],
)
def test_a_silent_overflow_is_rescued(proxy, server, api, stream, route, before, text):
    def overflow_in_silence(handler, seen):
        server.routes[route] = LOADED[route]
        if len(server.engine.tokens(seen.api.as_chat(seen.body))) < 8192:
            return False
        if route != "/api/ps":
            return handler.send_events([]) if stream else handler.send_json(200, {})
        blind = Say("Blind."), 8192, 0
        return handler.send_events(api.stream({}, *blind)) if stream else handler.send_json(200, api.whole(*blind))

    server.routes[route] = before[route]
    server.intercept = overflow_in_silence
    agent = Agent(proxy.url, api, stream=stream)
    agent.add_user("Go.").add_calls(("read", {}, text)).send()
    assert agent.reply.text.endswith("All done.")
    assert status()["n_ctx"] == 8192


def test_a_cut_prompt_is_reported_when_the_watchdog_is_off(keep, server):
    server.routes |= LOADED
    server.intercept = lambda handler, seen: handler.send_events(CHAT.stream(seen.body, Say("Hi"), 4096, 0))
    proxy = keep(Proxy(server.url, LITTLE_CODER_NO_COMPACT_WATCHDOG="1"))
    Agent(proxy.url).ask(filler(9000))
    assert proxy.saying("The server is cutting the prompt")


def test_llama_swap_counts_by_the_models_own_server(proxy, server):
    server.routes["/v1/models"] = {"data": [{"id": "tiny", "owned_by": "llama-swap"}]}
    for path, answer in {
        "props": {"n_ctx": 8192},
        "apply-template": {"prompt": ""},
        "tokenize": {"tokens": [1]},
    }.items():
        server.routes[f"/upstream/tiny/{path}"] = answer
    Agent(proxy.url).add_user("Go.").read(3000)
    assert status()["n_ctx"] == 8192
    assert [path for method, path in server.other if method == "POST"][-1] == "/upstream/tiny/tokenize"


@pytest.mark.parametrize(("strategy", "window"), [("pin", 4096), ("warm", 6144)])
def test_llama_swaps_selector_has_its_targets_window_even_with_vllm_behind(proxy, server, strategy, window):
    selector = {"type": "selector", "strategy": strategy, "targets": ["cold", "hot"]}
    server.routes |= {
        "/v1/models": {"data": [{"id": "tiny", "owned_by": "llama-swap", "meta": {"llamaswap": selector}}]},
        "/running": {"running": [{"model": "hot", "state": "ready"}]},
        "/upstream/cold/props": {"n_ctx": 4096},
        "/upstream/hot/v1/models": {"data": [{"id": "served", "max_model_len": 6144}]},
    }
    Agent(proxy.url).ask("Go.")
    assert status()["n_ctx"] == window
    assert len({path.split("/")[2] for _, path in server.other if path.startswith("/upstream/")}) == 1


@pytest.mark.parametrize("twice", [True, False])
@pytest.mark.parametrize("sizes", [[2500, 2500], [100, 100, 100], [600, 900, 900, 900]])
def test_cached_tokens_that_are_counted_twice_give_a_true_context_or_none(proxy, server, twice, sizes):
    def answer(handler, seen):
        _, (seen.fresh, seen.cached) = server.engine.read(seen.api, seen.body)
        return handler.send_events(MESSAGES.stream({}, Say("Hi"), seen.prompt if twice else seen.fresh, seen.cached))

    server.routes |= VLLM
    server.intercept = answer
    agent = Agent(proxy.url, MESSAGES, system=filler(500)).add_user("Go.")
    for size in sizes:
        agent.read(size)
        true = server.seen[-1].prompt + Say("Hi").tokens
        assert status()["context_tokens"] in ([true, None] if twice else [true])
    assert status()["context_tokens"] == true


def test_vllm_gets_a_thinking_budget_under_the_summarys_limit(proxy, server):
    server.routes |= VLLM
    agent = Agent(proxy.url, MESSAGES, max_tokens=5000, thinking={"type": "enabled", "budget_tokens": 4000})
    agent.add_user("Go.").read(3000)
    ask_to_compact()
    agent.read(10)
    assert all(seen.body["thinking"]["budget_tokens"] < seen.body["max_tokens"] for seen in server.seen)


def test_ollama_gets_the_summarys_limit_as_max_tokens(proxy, server):
    server.routes |= LOADED
    agent = Agent(proxy.url, max_completion_tokens=5000)
    agent.add_user("Go.").read(1000)
    ask_to_compact()
    agent.read(10)
    assert server.of_kind("summary")[0].body["max_tokens"] == 2048


def test_a_cap_that_omlx_shows_only_by_an_overflow_is_learnt_and_kept(keep, server):
    def refuse(handler, seen):
        size = len(server.engine.tokens(seen.body))
        message = f"Prompt too long: {size} tokens exceeds max context window of 8192 tokens"
        return size > 8192 and not refusals.append(size) and handler.send_json(400, {"error": {"message": message}})

    refusals = []
    listed = {"id": "tiny", "owned_by": "omlx", "max_model_len": 262144}
    server.routes["/v1/models"] = {"data": [listed, listed | {"id": "other"}]}
    server.intercept = refuse
    agent = Agent(keep(Proxy(server.url)).url).add_user("Go.")
    for _ in range(30):
        agent.read(700)
    assert len(refusals) == 1

    later = keep(Proxy(server.url)).url
    Agent(later).ask("Another day.")
    assert status()["n_ctx"] == 8192
    Agent(later, model="other").ask("Another model.")
    assert (status()["n_ctx"], status()["n_ctx_source"]) == (262144, "oMLX's /v1/models")
    listed["max_model_len"] = 65536
    Agent(later).ask("Another set-up.")
    assert status()["n_ctx"] == 65536


def test_ik_llama_is_compacted_for_although_the_agent_asks_for_no_usage(agent, server):
    def as_ik_llama(handler, seen):
        seen.status, (seen.fresh, seen.cached) = server.engine.read(seen.api, seen.body)
        events = CHAT.stream(seen.body | {"return_progress": False}, server.reply(seen), seen.fresh, seen.cached)
        return handler.send_events(event.replace(b'"cache_n"', b'"n_past"') for event in events)

    server.engine.routes = {"/apply-template", "/tokenize"}
    server.routes["/props"] = {
        "system_prompt": "",
        "model_name": "tiny",
        "default_generation_settings": {"n_ctx": 8192},
    }
    server.intercept = as_ik_llama
    agent.ask("Go.")
    for _ in range(15):
        assert b'"usage"' not in agent.read(700).content
        assert status()["context_tokens"] == server.seen[-1].prompt + Say("All done.").tokens
    assert status()["compactions"] >= 1
    assert status()["n_ctx_source"] == "ik_llama.cpp /props"


def test_lemonade_gives_its_window_before_any_overflow(agent, server):
    server.routes["/v1/models"] = {"data": [{"id": "tiny", "owned_by": "lemonade", "context_length": 8192}]}
    server.routes["/api/ps"] = {"models": [{"name": "tiny:latest"}]}
    agent.ask("Go.")
    assert (status()["n_ctx"], status()["n_ctx_source"]) == (8192, "Lemonade's /v1/models")


def test_mlx_lm_gives_no_window_so_one_is_assumed_and_kept_to(agent, server):
    server.engine.window = 10**6
    server.routes["/v1/models"] = {"data": [{"id": "tiny", "object": "model"}]}
    agent.ask("Go.")
    for _ in range(8):
        agent.read(5000)
    assert max(seen.prompt for seen in server.seen) < 32768
    assert "/~33k" in status()["line"]
