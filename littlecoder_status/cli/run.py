"""`lcs run`."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from .. import settings
from ..agents import recipe_for
from ..agents.recipe import Recipe, Servers, Wrapping
from ..agents.routing import route
from ..conversation.service import Service, Wrapped
from ..line import Status
from ..proxy.app import listening
from ..run.child import run_child
from ..run.display import Display, Notices
from ..settings import Settings
from ..upstream import Unreachable
from .common import upstream_option

NOT_FOUND, CANNOT_START = 127, 126


@click.command(context_settings={"allow_interspersed_args": False})
@upstream_option
@click.argument("command", nargs=-1, required=True, metavar="-- AGENT [ARGS]...")
def run(upstream: str | None, command: tuple[str, ...]) -> None:
    """Run an agent behind the watchdog, with the status line under it.

    \b
    lcs run -- pi
    lcs run --upstream gpu-box:8080 -- opencode run "fix the tests"

    Without --upstream or its variable, it uses the server that the agent is set up for. It writes none of the
    agent's files, and ends with the agent's exit code.
    """
    program = shutil.which(command[0]) or shutil.which(command[0], os.F_OK)
    if not program:
        click.echo(f"Error: {command[0]!r} was not found. Install it, or give its full path.", err=True)
        sys.exit(NOT_FOUND)
    chosen = settings.load(upstream)
    recipe = recipe_for(command[0])(list(command[1:]), os.environ)
    named = chosen.upstream if "upstream" in chosen.given else None
    address, redirected = route(recipe.servers(), named)
    chosen = chosen._replace(upstream=address)
    with tempfile.TemporaryDirectory(prefix="lcs-") as scratch:
        try:
            sys.exit(asyncio.run(_wrap(program, recipe, chosen, redirected, Path(scratch))))
        except Unreachable as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            click.echo(f"Error: Cannot start {program!r}: {error.strerror}. Check that it runs without lcs.", err=True)
            sys.exit(CANNOT_START)


async def _wrap(program: str, recipe: Recipe, chosen: Settings, redirected: Servers, scratch: Path) -> int:
    notices = Notices()
    wrapped = Wrapped(Path(program).stem.lower(), recipe.one_conversation)
    service = Service(chosen, notices.say, warn=notices.warn, wrapped=wrapped)
    async with listening(service, "127.0.0.1", 0) as port:
        await service.upstream.check()
        watching = chosen.compact_at is not None and not recipe.metered_only
        launch = recipe.launch(Wrapping(f"http://127.0.0.1:{port}", redirected, watching and bool(redirected), scratch))
        window = chosen.context_window or (await service.upstream.probe({}, None)).window
        display = Display(
            service, notices, scratch, Status(window, "armed" if watching else "off", context_tokens=None)
        )
        service.detach(display.publish())
        environment = os.environ | launch.environment | {"LCS_RUN": str(scratch)}
        code = await run_child([program, *launch.arguments], environment, None if launch.shows_line else display.line)
    for problem in notices.problems:
        click.echo(f"lcs: {problem}", err=True)
    if not service.requests:
        click.echo(f"lcs: No request came through lcs to {chosen.upstream}. {recipe.what_to_check}", err=True)
    return code
