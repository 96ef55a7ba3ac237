"""Which server we stand in front of, and which of the agent's providers come to us."""

from contextlib import suppress

import httpx

from ..addresses import is_loopback, server_root
from ..settings import DEFAULT_UPSTREAM
from .recipe import Servers


def route(servers: Servers, named: str | None) -> tuple[str, Servers]:
    """The upstream, and the servers to redirect. `named` is the user's --upstream or its variable."""
    roots: dict[str, httpx.URL] = {}
    for name, address in servers.items():
        with suppress(ValueError):
            roots[name] = httpx.URL(server_root(address or ""))
    local = [name for name, root in roots.items() if root.scheme == "http" or is_loopback(root.host)]
    upstream = named or next((str(roots[name]) for name in [*local, *roots]), DEFAULT_UPSTREAM)
    chosen = [name for name, root in roots.items() if _place(root) == _place(httpx.URL(upstream))]
    if named and not chosen:  # it stands in for the agent's own server, but never for a hosted one
        chosen = [name for name, address in servers.items() if name in local or not address][:1]
    return upstream, {name: servers[name] for name in chosen}


def _place(root: httpx.URL) -> tuple[object, ...]:
    return root.scheme, is_loopback(root.host) or root.host, root.port, root.path
