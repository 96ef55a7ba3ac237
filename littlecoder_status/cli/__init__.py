"""The `lcs` command."""

from typing import Any

import click

from ..settings import SettingError
from ..store.database import StoreError
from .conversation import clear, compact
from .doctor import doctor
from .memory import pin, recall, unpin
from .run import run
from .serve import serve
from .status import status
from .statusline import statusline
from .tokenizer import fetch_tokenizer
from .usage import forget, usage
from .why import report, why


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SettingError, StoreError) as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(f"{error}. Check the working folder, and where output goes.") from None


@click.group(
    cls=Commands,
    commands=[
        run,
        serve,
        status,
        compact,
        clear,
        pin,
        unpin,
        recall,
        why,
        usage,
        forget,
        report,
        doctor,
        statusline,
        fetch_tokenizer,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="littlecoder-status")
def lcs() -> None:
    """A status line, watchdog and read-guard for any coding agent on a local model.

    \b
    lcs run -- pi         wrap an agent, with the line under it
    lcs serve             start the proxy, and print the URL to give your agent
    lcs status --watch    follow the line from another terminal
    lcs why               find out what makes a run slow
    """
