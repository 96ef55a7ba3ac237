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
        async with httpx.AsyncClient() as client:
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
