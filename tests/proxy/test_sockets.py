"""Our own sockets fail as httpx's do, since callers tell its errors apart."""

import asyncio
import socket

import httpx
import pytest

from littlecoder_status.sockets import transport_for

pytestmark = pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])


def post(host, server, content=b"{}"):
    async def send():
        root = f"http://{host}:{server.getsockname()[1]}"
        async with httpx.AsyncClient(transport=transport_for(root), trust_env=False) as client:
            await client.post(root, content=content, timeout=httpx.Timeout(0.2, connect=10))

    asyncio.run(send())


def test_a_port_where_nothing_listens(host):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        with pytest.raises((httpx.ConnectError, httpx.ConnectTimeout)):
            post(host, bound)


def test_a_server_that_does_not_answer(host):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(httpx.ReadTimeout):
        post(host, server)


def test_a_server_that_does_not_read(host):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(httpx.WriteTimeout):
        post(host, server, bytes(30_000_000))
