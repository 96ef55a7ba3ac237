"""Chooses a model's window. What an overflow has proved counts for more than what we were told."""

from ..probes.server import Server
from ..store.records import Serving
from ..upstream import choose_window
from .service import Service

PROVED = "the server's overflow error"


def window_of(service: Service, server: Server, earlier: Serving | None) -> tuple[int, str]:
    """Give its size, and where that is from. `earlier` is what a conversation had with the same model."""
    proved = service.store.windows.proved(service.upstream.root, server.model, _claims(service, server))
    if proved and proved <= (service.settings.context_window or proved):  # the user may want a smaller one
        return proved, PROVED
    return choose_window(service.settings, server, earlier)


def keep_a_proved_window(service: Service, server: Server, size: int) -> None:
    if size != window_of(service, server, None)[0] or not (server.window or service.settings.context_window):
        service.store.windows.keep(service.upstream.root, server.model, _claims(service, server), size)


def _claims(service: Service, server: Server) -> str:
    """A proof holds only against the claims that it disproved, since a new claim shows a new set-up."""
    return f"{service.settings.context_window} {server.window}"
