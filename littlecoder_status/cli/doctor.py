"""`lcs doctor`."""

import asyncio
import sys

import click

from .. import settings
from ..agents import routing
from ..insight.doctor import Check, check_server, check_settings, check_store, running_proxy
from ..text import printable


@click.command()
@click.option(
    "--upstream", metavar="URL", help="The model server. Default: that of the running proxy, else as for serve."
)
@click.option("--model", help="The model to check, on a server that has several. It gets loaded.")
@click.option("--api-key", help="The server's key, if it wants one.")
def doctor(upstream: str | None, model: str | None, api_key: str | None) -> None:
    """Check the settings, the store and the server.

    \b
    lcs doctor
    lcs doctor --upstream gpu-box:8080 --model qwen3
    """
    if api_key and not (api_key.isascii() and api_key.strip().isprintable()):
        raise click.BadParameter("a key is plain ASCII on one line.", param_hint="--api-key")
    from_shell = settings.load(upstream)
    proxy = running_proxy(from_shell, upstream_flag=upstream is not None)
    effective = from_shell.model_copy(update=proxy.settings) if proxy else from_shell
    verdicts = set()

    def show(check: Check) -> None:
        verdicts.add(check.verdict)
        click.echo(f"{check.verdict:5}{check.subject:10}{printable(check.finding)}")

    async def show_server_checks() -> None:
        async for check in check_server(effective, model and printable(model), api_key and api_key.strip()):
            show(check)

    for check in [*check_settings(from_shell, proxy, upstream_flag=upstream is not None), check_store(effective)]:
        show(check)
    if not proxy and "upstream" not in from_shell.model_fields_set and (usual := routing.usual_server()):
        effective = effective.model_copy(update={"upstream": usual})
        show(Check("ok", "setting", f"no server is named, so lcs takes {usual}, where one answers"))
    asyncio.run(show_server_checks())
    sys.exit(int("FAIL" in verdicts))
