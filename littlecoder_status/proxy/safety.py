"""Keeps web pages out: llama-server answers any of them, and a page can reach loopback."""

import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from ..addresses import ip_address, is_loopback

# No web page can have an origin in one of these.
_EDITOR_SCHEMES = ("vscode-file://", "vscode-webview://", "app://", "tauri://")


def _host_in(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return ""


def foreign_header(headers: Mapping[str, str], listening_on: str) -> str | None:
    """Return the name of the header that shows the request to be foreign, if any."""
    host = _host_in(f"//{headers.get('Host', 'localhost')}")
    # Only a name can be rebound to us, so whoever opened the proxy to a network may use any of its addresses.
    opened = not is_loopback(listening_on) and (ip_address(host) or host == socket.gethostname().lower())
    if not (is_loopback(host) or host == listening_on.lower() or opened):
        return "Host"
    if "Origin" in headers and not _is_welcome(headers["Origin"], host):
        return "Origin"
    return None


def _is_welcome(origin: str, host: str) -> bool:
    return origin.lower().startswith(_EDITOR_SCHEMES) or is_loopback(_host_in(origin)) or _host_in(origin) == host
