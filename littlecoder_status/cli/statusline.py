"""`lcs statusline` with options. Without any, `__main__` gets there sooner."""

import click

from ..claude_statusline import install as installer
from ..claude_statusline.render import main


@click.command()
@click.option("--install", is_flag=True, help="Make it the statusLine in Claude Code's settings.json.")
@click.option("--uninstall", is_flag=True, help="Take it out again.")
@click.option("--refresh-interval", type=click.IntRange(min=1), metavar="SECONDS", help="Also redraw on a timer.")
@click.option("--force", is_flag=True, help="Even if the line there is another tool's.")
def statusline(install: bool, uninstall: bool, refresh_interval: int | None, force: bool) -> None:
    """Draw Claude Code's status line, or install it.

    \b
    lcs statusline --install
    lcs statusline --install --refresh-interval 5
    """
    if install and uninstall:
        raise click.UsageError("Choose --install or --uninstall, not both.")
    if install:
        click.echo(installer.install(refresh_interval, force=force))
    elif uninstall:
        click.echo(installer.uninstall(force=force))
    elif force or refresh_interval:
        raise click.UsageError("--force and --refresh-interval need --install or --uninstall.")
    else:
        main()
