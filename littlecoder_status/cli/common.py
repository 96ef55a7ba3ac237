"""What several commands share."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from ..line import render
from ..paths import store_path
from ..status import status_of
from ..store import Store
from ..store.database import Database
from ..store.records import Conversation
from ..text import colour_allowed, printable

NOTHING_YET = "Nothing is recorded yet. Start an agent with `lcs run -- AGENT`, or point one at `lcs serve`."

conversation_argument = click.argument("name", metavar="[CONVERSATION]", required=False)
conversation_option = click.option(
    "--conversation", "name", metavar="ID", help="An id from `lcs usage`. Default: the one that was last active."
)
json_object_option = click.option("--json", "as_object", is_flag=True, help="Print one JSON object; unknown is null.")
upstream_option = click.option(
    "--upstream", metavar="URL", help="The model server. Default: LLAMACPP_BASE_URL, else http://127.0.0.1:8080."
)


@contextmanager
def opened_store() -> Iterator[Store]:
    with closing(Database(store_path())) as database:
        yield Store(database)


def chosen(store: Store, name: str | None) -> Conversation:
    """By its id or the start of it; without a name, the one that was last active."""
    if not name:
        if latest := store.latest():
            return latest
        raise click.ClickException(NOTHING_YET)
    found = with_prefix(store, name)
    if not found:
        raise click.ClickException(f"There is no conversation {name!r}. `lcs usage` lists them.")
    if len(found) > 1:
        ids = ", ".join(conversation.id for conversation in found[:8])
        raise click.ClickException(f"Several ids start with {name!r}: {ids}. Give more of one.")
    return found[0]


def with_prefix(store: Store, name: str) -> list[Conversation]:
    prefix = printable(name).strip().lower()
    return store.with_prefix(prefix) if prefix else []


def port_in_use(port: int) -> click.ClickException:
    return click.ClickException(f"Port {port} is in use. Choose another with --port.")


def line_for_stdout(conversation: Conversation, *, live: bool = False) -> str:
    status = status_of(conversation, live=live)
    if not sys.stdout.isatty():
        return render(status)
    return render(status, shutil.get_terminal_size().columns, colour=colour_allowed())
