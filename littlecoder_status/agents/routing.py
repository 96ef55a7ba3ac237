"""The choice of the upstream server, and of the agent's providers that go through lcs."""

from contextlib import suppress

import httpx

from ..addresses import is_loopback, server_root
from .recipe import Servers

# llama.cpp's older and newer ports, little-coder's, Ollama's, LM Studio's and vLLM's.
USUAL_PORTS = (8080, 9931, 8888, 11434, 1234, 8000, 13305)
PROBE_SECONDS = 1.5


def own_server(servers: Servers) -> str | None:
    """Return the first local server that the agent is set up for."""
    return next((str(root) for root in _roots(servers).values() if _is_local(root)), None)


def is_only_hosted(servers: Servers) -> bool:
    """Return whether the agent has no local server, and no unset setting that could name one."""
    return own_server(servers) is None and (any(servers.values()) or not servers)


def usual_server() -> str | None:
    """Return the first model server on one of the usual loopback ports."""
    for port in USUAL_PORTS:
        root = f"http://127.0.0.1:{port}"
        with suppress(httpx.HTTPError, ValueError):
            response = httpx.get(f"{root}/v1/models", timeout=PROBE_SECONDS, trust_env=False)
            listed = response.json()  # a server that is loading, or wants a key, sends an error in JSON
            if isinstance(listed, dict) and ("data" in listed or response.status_code in (401, 503)):
                return root
    return None


def redirected(servers: Servers, upstream: str) -> Servers:
    """Return the servers that are the upstream. If none is, return the first local or unset one, never a hosted one."""
    roots = _roots(servers)
    matching = [name for name, root in roots.items() if _comparable(root) == _comparable(httpx.URL(upstream))]
    replaceable = [
        name for name, address in servers.items() if not address or (name in roots and _is_local(roots[name]))
    ]
    return {name: servers[name] for name in matching or replaceable[:1]}


def _roots(servers: Servers) -> dict[str, httpx.URL]:
    roots = {}
    for name, address in servers.items():
        with suppress(ValueError):
            roots[name] = httpx.URL(server_root(address or ""))
    return roots


def _is_local(root: httpx.URL) -> bool:
    return root.scheme == "http" or is_loopback(root.host)


def _comparable(root: httpx.URL) -> tuple[object, ...]:
    return root.scheme, is_loopback(root.host) or root.host, root.port, root.path
