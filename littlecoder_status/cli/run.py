"""`lcs run`."""

import errno
import os
import shutil
import sys
import time
from pathlib import Path

import click

from .. import settings
from ..agents import recipe_for, routing
from ..agents.recipe import Recipe, Servers, Wrapping
from ..conversation.background import resumed, warm_start
from ..conversation.service import Service, Wrapped
from ..line import Status
from ..proxy.app import listening, run_event_loop
from ..run.child import has_terminal, run_child
from ..run.display import Display, Notices
from ..run_folder import VARIABLE, RunFolder, temporary_folder
from ..settings import Settings
from ..shell import command_line
from ..text import printable
from ..upstream import Unreachable
from .common import port_in_use, working_folder
from .recap import headless_exit_code, recap

NOT_FOUND, CANNOT_START = 127, 126
MAX_PROBLEMS_SHOWN = 3


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--upstream", metavar="URL", help="The model server. Default: LLAMACPP_BASE_URL, else lcs finds it.")
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The proxy's port. Default: a free one.")
@click.argument("command", nargs=-1, required=True, metavar="-- AGENT [ARGS]...")
def run(upstream: str | None, port: int, command: tuple[str, ...]) -> None:
    """Run an agent with the watchdog and the status line.

    \b
    lcs run -- pi
    lcs run --upstream gpu-box:8080 -- opencode run "fix the tests"

    Without --upstream or its variable, it uses the local server that the agent is set up for, or else looks on the
    usual loopback ports. It writes none of the agent's files, and ends with the agent's exit code, or with 75
    if lcs had to end the last turn of a headless run.
    """
    program = shutil.which(command[0]) or shutil.which(command[0], os.F_OK)
    if not program:
        click.echo(f"Error: {command[0]!r} was not found. Install it, or give its full path.", err=True)
        sys.exit(NOT_FOUND)
    recipe = recipe_for(command[0])(list(command[1:]), os.environ)
    effective = settings.load(upstream)
    servers = recipe.servers()
    address = effective.upstream if "upstream" in effective.model_fields_set else _find_server(servers)
    redirected = routing.redirected(servers, address) if address else {}
    if not redirected:
        _say(f"{Path(program).name} has no local provider, so it is left alone: a hosted one is never redirected.")
    redirected = _without_fixed_servers(redirected, recipe)
    prefix = ["lcs", "run", *(["--upstream", upstream] if upstream else []), "--", command[0]]
    try:
        if not (address and redirected):
            sys.exit(run_event_loop(run_child([program, *recipe.arguments], dict(os.environ), None)))
        with temporary_folder() as scratch:
            effective = effective.model_copy(update={"upstream": address})
            sys.exit(run_event_loop(_run_behind_proxy(program, recipe, effective, redirected, port, scratch, prefix)))
    except Unreachable as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise port_in_use(port) from None
        click.echo(f"Error: Cannot start {program!r}: {error.strerror}. Check that it runs without lcs.", err=True)
        sys.exit(CANNOT_START)


def _say(text: str) -> None:
    click.echo(f"lcs: {text}", err=True)


def _without_fixed_servers(redirected: Servers, recipe: Recipe) -> Servers:
    """Leave out the servers that cannot be redirected, and tell the user. The agent must go on compacting for those."""
    fixed = recipe.fixed_servers()
    for name in redirected:
        if name in fixed:
            remedy = "Have that file point it at `lcs serve`."
            _say(f"{fixed[name]} fixes the address of the provider {name!r}, so it runs without lcs. {remedy}")
    return {name: address for name, address in redirected.items() if name not in fixed}


def _find_server(servers: Servers) -> str | None:
    if routing.is_only_hosted(servers):
        return None
    if own := routing.own_server(servers):
        _say(f"Using {own}, which the agent is set up for.")
        return own
    if usual := routing.usual_server():
        _say(f"Using {usual}, where a model server answers. Name another with --upstream.")
        return usual
    ports = ", ".join(map(str, routing.USUAL_PORTS))
    raise click.ClickException(f"No model server answers on 127.0.0.1 (ports {ports}). Start one, or give --upstream.")


async def _run_behind_proxy(
    program: str, recipe: Recipe, effective: Settings, redirected: Servers, port: int, scratch: Path, prefix: list[str]
) -> int:
    """Start the proxy, run the agent behind it, and return the exit code. `prefix` is the command up to the agent."""
    notices, started = Notices(), time.time()
    headless = recipe.is_headless() or not has_terminal()
    folder = RunFolder(scratch)
    wrapped = Wrapped(Path(program).stem.lower(), recipe.metered_only, headless, working_folder(), folder)
    service = Service(effective, notices.say, warn=notices.warn, wrapped=wrapped)
    folder.open_for(service.run)
    await service.upstream.check()  # before listening: on the server's own port, lcs would reach itself
    async with listening(service, "127.0.0.1", port) as bound_port:
        watching = effective.compact_at is not None and not recipe.metered_only
        window = effective.context_window or (await service.upstream.probe({}, recipe.model())).window
        launch = recipe.launch(Wrapping(f"http://127.0.0.1:{bound_port}", redirected, watching, scratch, window))
        idle = Status(window, "armed" if watching else "off", context_tokens=None)
        display = Display(service, notices, folder, idle)
        service.detach(display.publish())
        service.detach(resumed.watch(service, folder))
        if not recipe.resumes():  # the opening alone could push that conversation out of the server's cache
            warm_start.begin(service)
        environment = os.environ | launch.environment | {VARIABLE: str(scratch)}
        code = await run_child([program, *launch.arguments], environment, None if launch.shows_line else display)
        if conversation := service.store.latest(service.run):
            for sentence in recap(service.store, conversation, started, headless=headless):
                _say(sentence)
            code = headless_exit_code(conversation, code) if headless else code
    for problem in list(notices.problems)[-MAX_PROBLEMS_SHOWN:]:
        _say(problem)
    if not service.requests:
        _say(f"No request came through lcs to {effective.upstream}. {recipe.what_to_check}")
    elif conversation and (arguments := recipe.arguments_to_resume(folder.session)):
        _say(f"To resume this conversation with lcs:\n{printable(command_line([*prefix, *arguments]))}")
    return code
