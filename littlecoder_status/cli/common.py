"""What several commands share."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from ..line import Status, render
from ..paths import expanded, store_path
from ..run_folder import RunFolder
from ..store import Store
from ..store.database import Database
from ..store.records import Conversation
from ..text import colour_allowed, printable

NOTHING_YET = "Nothing is recorded yet. Start an agent with `lcs run -- AGENT`, or point one at `lcs serve`."
NO_REQUEST_YET = "lcs has seen no request of this session yet. Send a message first, or name a conversation."
ACTIVE_SECONDS = 30 * 60

conversation_argument = click.argument("name", metavar="[CONVERSATION]", required=False)
conversation_option = click.option(
    "--conversation", "name", metavar="ID", help="An id from `lcs usage`. Default: this run's, or this folder's latest."
)
json_object_option = click.option("--json", "as_object", is_flag=True, help="Print one JSON object; unknown is null.")


@contextmanager
def opened_store() -> Iterator[Store]:
    with closing(Database(store_path())) as database:
        yield Store(database)


def working_folder() -> str:
    return printable(str(Path.cwd()))


def in_short(folder: str) -> str:
    path, home = Path(folder), expanded("~")
    return str(Path("~", path.relative_to(home))) if path.is_relative_to(home) else folder


def current(store: Store) -> Conversation | None:
    """Inside a run, its own. Elsewhere the latest, but one from this folder comes before those from others."""
    if folder := RunFolder.own():
        return folder.conversation(store)
    if not (nearby := store.latest_in(_folders_around())):
        return store.latest()
    served = store.latest_of_no_folder()
    return served if served and served.visit.active > nearby.visit.active else nearby


def _folders_around() -> list[str]:
    """Give the working folder, and those above it that lie under the home folder or beside it."""
    here = Path(working_folder())
    home = expanded("~")
    return [str(here), *(str(parent) for parent in here.parents if not home.is_relative_to(parent))]


def agent_of(conversation: Conversation) -> str | None:
    """Under `lcs serve`, the agent is known only by its tools."""
    visit = conversation.visit
    return visit.agent or (None if visit.profile == "cautious" else visit.profile)


def to_steer(store: Store, name: str | None) -> Conversation:
    """It is like `chosen`, for a command that changes something, and so must not guess."""
    if not name and not RunFolder.own() and len(candidates := _active_here(store)) > 1:
        listed = [f'  {one.id}  {agent_of(one) or "?"}  "{one.title}"' for one in candidates[:8]]
        question = "Several conversations are active. Give the id of the one that you mean, as --help shows:"
        raise click.ClickException("\n".join([question, *listed]))
    return chosen(store, name)


def _active_here(store: Store) -> list[Conversation]:
    """Each `lcs run` has only one at a time. Those of other folders count only if this folder has none."""
    latest: dict[str, Conversation] = {}
    for one in store.active_since(time.time() - ACTIVE_SECONDS):
        if one.proxy_watches is not None and not one.visit.nested:
            latest.setdefault(one.visit.run if one.visit.agent else one.id, one)
    around = _folders_around()
    if store.latest_in(around):
        return [one for one in latest.values() if one.visit.folder in (None, *around)]
    return list(latest.values())


def chosen(store: Store, name: str | None, *, quiet: bool = False) -> Conversation:
    """By its id or the start of it. Without a name it is the current one, and standard error says which that is."""
    if not name:
        is_in_a_run = RunFolder.own() is not None
        if not (conversation := current(store)):
            raise click.ClickException(NO_REQUEST_YET if is_in_a_run else NOTHING_YET)
        if not (quiet or is_in_a_run):
            place = f" in {in_short(conversation.visit.folder)}" if conversation.visit.folder else ""
            click.echo(f'Conversation {conversation.id}{place}: "{conversation.title}"', err=True)
        return conversation
    found = with_prefix(store, name)
    if not found:
        raise click.ClickException(f"There is no conversation {name!r}. `lcs usage` lists them.")
    if len(found) > 1:
        ids = ", ".join(conversation.id for conversation in found[:8])
        raise click.ClickException(f"Several ids start with {name!r}: {ids}. Give more of one.")
    return found[0]


def is_rewound(name: str | None) -> bool:
    """Then what is stored as the conversation's latest is of a branch that the user has left."""
    folder = RunFolder.own()
    return not name and folder is not None and folder.is_rewound


def refuse_if_rewound(name: str | None) -> None:
    if is_rewound(name):
        raise click.ClickException("lcs has not seen the branch that you went to. Send a message on it first.")


def refuse_if_cleared(conversation: Conversation) -> None:
    if conversation.pending == "clear":
        raise click.ClickException(
            f'"{conversation.title}" is cleared, so it has no earlier turns. Send a message first.'
        )


def with_prefix(store: Store, name: str) -> list[Conversation]:
    prefix = printable(name).strip().lower()
    return store.with_prefix(prefix) if prefix else []


def port_in_use(port: int) -> click.ClickException:
    return click.ClickException(f"Port {port} is in use. Choose another with --port.")


def line_for_stdout(status: Status) -> str:
    if not sys.stdout.isatty():
        return render(status)
    return render(status, shutil.get_terminal_size().columns, colour=colour_allowed())
