"""Waits for a server that has gone away, as when it crashes and is started again."""

import asyncio
import time

from ..store.events import EventKind
from ..text import about
from ..upstream import Unreachable
from .scope import Scope

PATIENCE_SECONDS = 300.0
POLL_SECONDS = 0.5


def is_worth_waiting(scope: Scope) -> bool:
    """Return whether the server has worked in this run. One that never has is most likely not coming."""
    return scope.service.upstream.has_worked and scope.seconds_of_outage < PATIENCE_SECONDS


async def wait_for_the_server(scope: Scope, cause: Unreachable) -> None:
    """Return when the server seems to be back. Raise Unreachable if it is not worth waiting for, or stays away."""
    upstream = scope.service.upstream
    if not is_worth_waiting(scope):
        raise cause
    began = time.monotonic()
    deadline = began + PATIENCE_SECONDS - scope.seconds_of_outage
    if not scope.seconds_of_outage:
        scope.journal.say(f"The server has gone away. lcs waits for it, for up to {about(PATIENCE_SECONDS)}.")
    try:
        with scope.journal.showing(lambda: f"waiting for the server, {time.monotonic() - began:.0f}s", at_once=True):
            # A server that looks well and still fails is asked ever less often.
            await asyncio.sleep(min(max(scope.seconds_of_outage, POLL_SECONDS), deadline - began))
            while not (is_back := await upstream.is_up()) and time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)
    finally:
        waited = time.monotonic() - began
        scope.seconds_of_outage += waited
    if not is_back:
        upstream.has_worked = False  # so that the agent's own retries fail at once
        scope.journal.log(EventKind.OUTAGE, f"The server stayed away for {about(waited)}.", seconds=waited)
        raise Unreachable(f"{cause} lcs waited {about(scope.seconds_of_outage)} for it.") from cause
    upstream.forget_the_models()
    scope.journal.notice(EventKind.OUTAGE, f"The server was away for {about(waited)}, and lcs waited.", seconds=waited)
