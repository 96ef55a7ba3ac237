"""Chooses a model's window. What an overflow has measured counts for more than what was reported."""

from ...line import WindowSource
from ...probes.server import Server
from ...store.records import Serving
from ...upstream import choose_window
from ..service import Service


def window_of(service: Service, server: Server, earlier: Serving | None) -> tuple[int, str]:
    """Return its size, and where that is from. `earlier` is what a conversation had with the same model."""
    measured = service.store.windows.measured(service.upstream.root, server.model, _reported_sizes(service, server))
    if measured and measured <= (service.settings.context_window or measured):  # the user may want a smaller one
        return measured, WindowSource.OVERFLOW
    return choose_window(service.settings, server, earlier)


def keep_a_measured_window(service: Service, server: Server, size: int) -> None:
    if size != window_of(service, server, None)[0] or not (server.window or service.settings.context_window):
        service.store.windows.keep(service.upstream.root, server.model, _reported_sizes(service, server), size)


def _reported_sizes(service: Service, server: Server) -> str:
    """Return the cache key. A measured window is dropped when the configured or reported size changes."""
    return f"{service.settings.context_window} {server.window}"
