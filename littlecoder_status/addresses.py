"""Host names and server addresses."""

import ipaddress

import httpx


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    ip = ip_address(host)
    return ip.is_loopback if ip else host.lower() == "localhost"


def is_on_own_network(host: str) -> bool:
    if ip := ip_address(host):
        return not ip.is_global
    return "." not in host or host.lower().endswith((".local", ".lan", ".internal", ".home.arpa"))


def server_root(address: str) -> str:
    """Return the address with a scheme, and without /v1 or a trailing slash. Raise ValueError if it is unusable."""
    address = address.strip()
    try:
        url = httpx.URL(address if "://" in address else f"http://{address}")
    except httpx.InvalidURL as error:
        raise ValueError(address) from error
    has_usable_host = bool(url.host) and "%" not in url.host
    has_usable_port = url.port is None or 0 < url.port < 65536
    has_extras = url.userinfo or url.query or url.fragment
    if url.scheme not in ("http", "https") or not has_usable_host or not has_usable_port or has_extras:
        raise ValueError(address)
    path = url.path.rstrip("/")
    return str(url.copy_with(path=path[:-3] if path.lower().endswith("/v1") else path)).rstrip("/")
