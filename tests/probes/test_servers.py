"""Each server in its documented shapes."""

import asyncio

import httpx
import pytest

from littlecoder_status import probes
from littlecoder_status.probes.api import Api

ROOT = "http://127.0.0.1:1"
pytestmark = pytest.mark.respx(base_url=ROOT, assert_all_called=False)


def probe(respx_mock, model, **credentials):
    respx_mock.route().respond(404)

    async def ask():
        async with httpx.AsyncClient(verify=False) as client:  # loading certificates would be most of the test
            return await probes.probe(Api(client, ROOT, credentials), model)

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("props", "window"),
    [
        ({"default_generation_settings": {"n_ctx": 8192}, "total_slots": 4, "n_ctx": 32768}, 8192),
        ({"n_ctx": 4096}, 4096),
        ({"default_generation_settings": {"n_ctx": 0}}, None),
        ({"default_generation_settings": "?", "n_ctx": True}, None),
        ([], None),
    ],
)
def test_llamacpp_gives_the_slots_window(respx_mock, props, window):
    respx_mock.get("/props", headers={"authorization": "Bearer k"}).respond(json=props)
    assert probe(respx_mock, "m", authorization="Bearer k").window == window


@pytest.mark.parametrize(("model", "window"), [("b/128k", 131072), ("unloadable", None), (None, None)])
def test_a_router_gives_the_window_of_the_model_asked_for(respx_mock, model, window):
    for name, size in [("a/64k", 65536), ("b/128k", 131072), ("unloadable", 0)]:
        respx_mock.get("/props", params={"model": name}).respond(json={"default_generation_settings": {"n_ctx": size}})
    respx_mock.get("/props").respond(json={"role": "router", "default_generation_settings": {"n_ctx": 0}})
    assert probe(respx_mock, model).window == window
    assert {call.request.url.params.get("model") for call in respx_mock.calls} == {None, model}


@pytest.mark.parametrize(("model", "piece"), [("b", "b"), ("../unload?x", "..%2Funload%3Fx"), ("..", "%2E%2E")])
def test_llama_swap_is_asked_only_about_the_requested_model(respx_mock, model, piece):
    respx_mock.get("/v1/models").respond(json={"data": [{"id": name, "owned_by": "llama-swap"} for name in "abc"]})
    respx_mock.get(path__startswith="/upstream/").respond(json={"default_generation_settings": {"n_ctx": 4096}})
    assert probe(respx_mock, model).window == 4096
    asked = [call.request.url.raw_path.decode() for call in respx_mock.calls]
    assert asked == ["/props", "/v1/models", f"/upstream/{piece}/props"]


@pytest.mark.parametrize(("model", "window"), [("q", 81920), ("q@q4_k_m", 81920), ("q:2", 4096), ("idle", None)])
def test_lm_studio_gives_the_loaded_window(respx_mock, model, window):
    instances = [{"id": "q", "config": {"context_length": 81920}}, {"id": "q:2", "config": {"context_length": 4096}}]
    models = [
        {"key": key, "loaded_instances": loaded, "max_context_length": 262144}
        for key, loaded in [("idle", []), ("q", instances)]
    ]
    respx_mock.get("/api/v1/models").respond(json={"models": models})
    respx_mock.get().respond(json={"error": "Unexpected endpoint or method."})
    found = probe(respx_mock, model)
    assert found.window == window
    assert "LM Studio" in found.source


@pytest.mark.parametrize(("model", "window"), [("Qwen3", 4096), ("qwen3:latest", 4096), ("qwen3:8b", None)])
def test_ollama_gives_the_loaded_window(respx_mock, model, window):
    loaded = [{"name": "other:latest", "context_length": 131072}, {"name": "qwen3:latest", "context_length": 4096}]
    respx_mock.get("/api/ps").respond(json={"models": loaded})
    found = probe(respx_mock, model)
    assert found.window == window
    assert "Ollama" in found.source


@pytest.mark.parametrize(("model", "window"), [("base", 32768), ("adapter", 32768), ("other", None)])
def test_vllm_gives_a_model_or_its_base_models_window(respx_mock, model, window):
    models = [{"id": "base", "max_model_len": 32768}, {"id": "adapter", "max_model_len": None, "parent": "base"}]
    respx_mock.get("/v1/models").respond(json={"data": [entry | {"owned_by": "vllm"} for entry in models]})
    assert probe(respx_mock, model).window == window
