"""The `lcs` command."""

import importlib
from typing import Any

import click

from ..paths import SettingError
from ..store.database import StoreError
from ..store.schema import VERSION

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
GROUPS = {
    "Start": ("run", "serve", "statusline"),
    "Look": ("status", "context", "log", "why", "usage", "report"),
    "Steer": ("compact", "clear", "pin", "unpin", "summary", "handover"),
    "Maintain": ("doctor", "forget"),
}
"""The sections of --help. Only the model runs `recall`, and `lcs doctor` names `fetch-tokenizer` when it is needed."""

_MEANT = {
    "undo": "compact --undo",
    "edit": "summary --edit",
    "pins": "pin",
    "new": "clear",
    "reset": "clear",
    "list": "usage",
    "ls": "usage",
    "delete": "forget",
    "rm": "forget",
    "start": "serve",
    "help": "--help",
    "version": "--version",
}
"""Words that a user may well try as a command, and what does the job."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in GROUPS.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands by section. Click's own list would cut a description off at the end of the line."""
        widest = max(map(len, self.list_commands(ctx)))
        for group, names in GROUPS.items():
            with formatter.section(group):
                formatter.write_dl([(name.ljust(widest), self._first_sentence(ctx, name)) for name in names])

    def _first_sentence(self, ctx: click.Context, name: str) -> str:
        command = self.get_command(ctx, name)
        return command.get_short_help_str(limit=200) if command else ""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = importlib.import_module(f"{__name__}.{MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _MEANT and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Did you mean `lcs {_MEANT[args[0]]}`?")
        return super().resolve_command(ctx, args)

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
@click.version_option(
    package_name="littlecoder-status", message=f"%(prog)s, version %(version)s, store format {VERSION}"
)
def lcs() -> None:
    """lcs is a status line, a watchdog and a read-guard for any coding agent on a local model.

    \b
    lcs run -- pi         wrap an agent, with the status line under it
    lcs serve             start the proxy, and print the URL to give your agent
    """
