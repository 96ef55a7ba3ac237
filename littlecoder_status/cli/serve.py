"""`lcs serve`."""

import asyncio
import errno
import signal
import sys
from contextlib import suppress

import click
import httpx

from .. import settings
from ..addresses import is_loopback
from ..agents import routing
from ..conversation.service import Service
from ..proxy.app import listening, run_event_loop
from ..settings import Settings
from ..status import status_of
from .common import line_for_stdout, port_in_use


@click.command()
@click.option("--upstream", metavar="URL", help="The model server. Default: LLAMACPP_BASE_URL, else lcs finds it.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8686, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one.")
def serve(upstream: str | None, host: str, port: int) -> None:
    """Run the watchdog as a proxy that you point an agent at.

    \b
    lcs serve
    lcs serve --upstream gpu-box:8080 --port 9000
    """
    effective = settings.load(upstream)
    if "upstream" not in effective.model_fields_set:
        if usual := routing.usual_server():
            effective = effective.model_copy(update={"upstream": usual})
        else:
            _say(f"No model server answers yet, so lcs expects one at {effective.upstream}. Or give --upstream.")
    target = httpx.URL(effective.upstream)
    if target.port == port and (is_loopback(target.host) or target.host == host):
        raise click.ClickException(f"{effective.upstream} is lcs's own address. Give --upstream the model server's.")
    with suppress(KeyboardInterrupt):
        run_event_loop(_serve(effective, host, port))


async def _serve(effective: Settings, host: str, port: int) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, lambda *_: loop.call_soon_threadsafe(stop.set))
    else:
        loop.add_signal_handler(signal.SIGTERM, stop.set)
    service = Service(effective, _say, show=lambda conversation: _say(line_for_stdout(status_of(conversation))))
    try:
        async with listening(service, host, port) as bound_port:
            name = f"[{host}]" if ":" in host else host
            _say(f"Point your agent at http://{name}:{bound_port}/v1 (forwarding to {effective.upstream}).")
            await stop.wait()
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise port_in_use(port) from None
        raise click.ClickException(
            f"Cannot listen on {host!r}, port {port} ({error}). Check --host and --port."
        ) from None


def _say(text: str) -> None:
    with suppress(OSError):  # a closed pipe must not end the agent's run
        click.echo(text)
