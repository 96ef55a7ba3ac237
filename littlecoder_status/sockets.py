"""Lets httpx talk over plain asyncio sockets. Each turn opens two connections, and httpx's own are slow to set up."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import httpcore
import httpx


def transport_for(root: str) -> httpx.AsyncHTTPTransport:
    """Connections are never reused: llama-server may close one after a stream, and the next request would fail."""
    url = httpx.URL(root)
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    if url.scheme == "https":
        return httpx.AsyncHTTPTransport(limits=limits)
    # Loading the certificates takes a while, and a plain http:// server is never checked against them.
    no_certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    transport = httpx.AsyncHTTPTransport(verify=no_certificates, limits=limits)
    if _is_an_ip_address(url.host):  # a name can have several addresses, and httpx knows how to try them
        # httpx has no option for the backend. Should it rename this attribute, it goes on with its own.
        transport._pool = httpcore.AsyncConnectionPool(
            no_certificates, max_connections=None, max_keepalive_connections=0, network_backend=_Backend()
        )
    return transport


def _is_an_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@asynccontextmanager
async def _within(seconds: float | None, too_slow: type[Exception], failed: type[Exception]) -> AsyncIterator[None]:
    """Limits the block's time, and turns its errors into those that httpx expects."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError as error:
        raise too_slow(error) from error
    except OSError as error:
        raise failed(error) from error


class _Stream(httpcore.AsyncNetworkStream):
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        async with _within(timeout, httpcore.ReadTimeout, httpcore.ReadError):
            return await asyncio.get_running_loop().sock_recv(self._connection, max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            async with _within(timeout, httpcore.WriteTimeout, httpcore.WriteError):
                await asyncio.get_running_loop().sock_sendall(self._connection, buffer)

    async def aclose(self) -> None:
        self._connection.close()


class _Backend(httpcore.AsyncNetworkBackend):
    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[object] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        async with _within(timeout, httpcore.ConnectTimeout, httpcore.ConnectError):
            connection = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
            try:
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await asyncio.get_running_loop().sock_connect(connection, (host, port))
            except BaseException:
                connection.close()
                raise
        return _Stream(connection)
