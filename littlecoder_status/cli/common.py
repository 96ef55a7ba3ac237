"""Helpers that several commands share, mostly for finding the conversation that the user means."""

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
POLL_SECONDS = 0.25

conversation_argument = click.argument("name", metavar="[CONVERSATION]", required=False)
conversation_option = click.option(
    "--conversation", "name", metavar="ID", help="An id from `lcs usage`. Default: this run's, or this folder's latest."
)
json_object_option = click.option("--json", "json_output", is_flag=True, help="Print one JSON object; unknown is null.")


@contextmanager
def opened_store() -> Iterator[Store]:
    with closing(Database(store_path())) as database:
        yield Store(database)


def working_folder() -> str:
    return printable(str(Path.cwd()))


def abbreviate_home(folder: str) -> str:
    path, home = Path(folder), expanded("~")
    return str(Path("~", path.relative_to(home))) if path.is_relative_to(home) else folder


def current_conversation(store: Store) -> Conversation | None:
    """Return this run's conversation. Outside a run, return the latest, preferring this folder to other folders."""
    if folder := RunFolder.own():
        return folder.conversation(store)
    if not (nearby := store.latest_in(_enclosing_folders(store))):
        return store.latest()
    served = store.latest_of_no_folder()
    return served if served and served.visit.active > nearby.visit.active else nearby


def _enclosing_folders(store: Store) -> list[str]:
    """Return the stored names of the working folder and its parents, except the home folder and those above it."""
    here = Path(working_folder())
    home = expanded("~")
    enclosing = [str(here), *(str(parent) for parent in here.parents if not home.is_relative_to(parent))]
    return [stored for stored in store.folders() if any(_is_one_folder(stored, folder) for folder in enclosing)]


def _is_one_folder(first: str, second: str) -> bool:
    """Return whether two paths are equal, or differ only in letter case on a disk that ignores it."""
    try:
        return first == second or (first.casefold() == second.casefold() and Path(first).samefile(second))
    except OSError:
        return False


def agent_of(conversation: Conversation) -> str | None:
    """Return the agent's name. Under `lcs serve`, that is the name of the profile that its tools chose."""
    visit = conversation.visit
    return visit.agent or (None if visit.profile == "cautious" else visit.profile)


def conversation_to_change(store: Store, name: str | None) -> Conversation:
    """Return the conversation for a command that changes it. Without a name, refuse to guess."""
    if name or RunFolder.own():
        return find_conversation(store, name)
    if len(candidates := _active_conversations(store)) > 1:
        listed = [f'  {other.id}  {agent_of(other) or "?"}  "{other.title}"' for other in candidates[:8]]
        question = "Several conversations are active. Give the id of the one that you mean, as --help shows:"
        raise click.ClickException("\n".join([question, *listed]))
    latest = current_conversation(store)
    if latest and latest.visit.folder and latest.visit.folder not in _enclosing_folders(store):
        raise click.ClickException(
            f'Nothing has run in this folder. The latest conversation is {latest.id}, "{latest.title}", '
            f"in {abbreviate_home(latest.visit.folder)}. If you mean that one, give its id, as --help shows."
        )
    return find_conversation(store, name)


def _active_conversations(store: Store) -> list[Conversation]:
    """Return the active conversations, one for each `lcs run`. Other folders count only if this one has none."""
    latest: dict[str, Conversation] = {}
    for other in store.active_since(time.time() - ACTIVE_SECONDS):
        if other.proxy_watches is not None and not other.visit.nested:
            latest.setdefault(other.visit.run if other.visit.agent else other.id, other)
    folders = _enclosing_folders(store)
    if store.latest_in(folders):
        return [other for other in latest.values() if other.visit.folder in (None, *folders)]
    return list(latest.values())


def find_conversation(store: Store, name: str | None, *, quiet: bool = False) -> Conversation:
    """Return the conversation whose id starts with `name`, or else the current one, named on standard error."""
    if not name:
        is_in_a_run = RunFolder.own() is not None
        if not (conversation := current_conversation(store)):
            raise click.ClickException(NO_REQUEST_YET if is_in_a_run else NOTHING_YET)
        if not (quiet or is_in_a_run):
            place = f" in {abbreviate_home(conversation.visit.folder)}" if conversation.visit.folder else ""
            click.echo(f'Conversation {conversation.id}{place}: "{conversation.title}"', err=True)
        return conversation
    found = with_prefix(store, name)
    if not found:
        raise click.ClickException(f"There is no conversation {name!r}. `lcs usage` lists them.")
    if len(found) > 1:
        ids = ", ".join(conversation.id for conversation in found[:8])
        raise click.ClickException(f"Several ids start with {name!r}: {ids}. Give more of one.")
    return found[0]


def poll_conversation(store: Store, name: str | None) -> Iterator[Conversation]:
    """Yield the named conversation, or else whichever is current, a few times a second and without end."""
    if not store.latest():
        click.echo(NOTHING_YET, err=True)
    while True:
        if conversation := find_conversation(store, name) if name else current_conversation(store):
            yield conversation
        time.sleep(POLL_SECONDS)


def is_rewound(name: str | None) -> bool:
    """Return whether the user has rewound the agent, so that the store's latest turn is on an abandoned branch."""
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
