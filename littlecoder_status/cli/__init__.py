"""The `lcs` command."""

import importlib
from typing import Any

import click

from ..paths import SettingError
from ..store.database import StoreError

# Each command's module. It is imported only when needed, since tmux runs `lcs status` every two seconds.
MODULES = {
    "run": "run",
    "serve": "serve",
    "status": "status",
    "context": "context",
    "log": "log",
    "why": "why",
    "compact": "conversation",
    "clear": "conversation",
    "summary": "summary",
    "handover": "summary",
    "pin": "memory",
    "unpin": "memory",
    "recall": "memory",
    "usage": "usage",
    "forget": "usage",
    "report": "why",
    "doctor": "doctor",
    "statusline": "statusline",
    "fetch-tokenizer": "tokenizer",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = importlib.import_module(f"{__name__}.{MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SettingError, StoreError) as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(f"{error}. Check the working folder, and where output goes.") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="littlecoder-status")
def lcs() -> None:
    """\b
    lcs run -- pi         wrap an agent, with the status line under it
    lcs serve             start the proxy, and print the URL to give your agent
    lcs context           see what fills the window
    lcs log               see what lcs did to the prompt
    lcs why               find out what went wrong, and where the time went

    lcs is a status line, a watchdog and a read-guard for any coding agent on a local model.
    """
