"""Which figure to take for the window, and the words for where it came from."""

from ..line import ASSUMED
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..settings import ASSUMED_WINDOW, Settings
from ..store.records import Conversation

_SETTING = "LITTLE_CODER_CONTEXT_WINDOW"


def choose_window(
    settings: Settings, server: Server, overflow: Overflow | None = None, earlier: Conversation | None = None
) -> tuple[int, str]:
    """`earlier` is the conversation, if it had the same model: the server's word then outlasts a probe that fails."""
    candidates = [
        (overflow.window if overflow else None, "the server's overflow error"),
        (settings.context_window, _SETTING),
        (server.window, server.source),
    ]
    if earlier and earlier.n_ctx_source and earlier.n_ctx_source != _SETTING:
        candidates.append((earlier.n_ctx, earlier.n_ctx_source))
    return next(((size, source) for size, source in candidates if size), (ASSUMED_WINDOW, ASSUMED))
