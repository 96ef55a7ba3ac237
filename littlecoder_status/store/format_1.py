"""Takes up a conversation that the first release stored, at its next request.

That release named a history by a chain of hashes, some over Python's way of printing a value. This file repeats its
recipes on plain tuples and lists, and must never change them.
"""

import json
import re
from typing import Any

from ..watchdog.history.history import Edit, Handover, checksum
from ..watchdog.messages import Message, digest
from ..watchdog.transcript.transcript import Transcript
from . import rows
from .database import Connection, NewRow, update
from .edits import Edits, new_rows
from .records import Conversation
from .revisions import Revision, RevisionKind, revision_row

_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_BLANKED = re.compile(r"|\[.{0,120}\]")
_RECENT_MESSAGES = 64


def _chain(messages: list[Message]) -> list[str]:
    """Return one link for each message, which names the history up to it."""
    links, link = [], ""
    for message in messages:
        if message.role == "tool":
            link = digest(link, message.call_id)
        elif message.role == "assistant":
            calls = [(call.id, call.name, sorted(call.parsed().items())) for call in message.calls]
            link = digest(link, message.role, message.text.strip(), calls)
        else:
            link = digest(link, message.role, _REMINDER.sub("", message.text).strip())
        links.append(link)
    return links


def _name_of_calls(reply: Message) -> str:
    calls = [f"Call(id={call.id!r}, name={call.name!r}, arguments={call.arguments!r})" for call in reply.calls]
    return digest(f"({calls[0]},)" if len(calls) == 1 else f"({', '.join(calls)})")


def recognise(database: Connection, transcript: Transcript) -> Conversation | None:
    """Return the conversation in format 1 that a request with replies goes on with."""
    first = transcript.replies[0]
    opening, root = ["", *_chain(transcript.messages[: first + 1])][-2:]
    query = "SELECT * FROM conversations WHERE opening = ? AND newest_mark IS NULL ORDER BY active DESC"
    if not (candidates := database.read(query, (opening,))):
        return None
    links, reply = _chain(transcript.messages), transcript.messages[first]
    first_reply = digest((reply.calls[0].id if reply.calls else None) or reply.text.strip())
    recent_calls = {_name_of_calls(message) for message in transcript.messages[-_RECENT_MESSAGES:] if message.calls}
    extended = [row for row in candidates if row["root"] and row["head"] in links[row["length"] - 1 : row["length"]]]
    by_evidence = [
        *sorted(extended, key=lambda row: -row["length"]),
        *(row for row in candidates if row["root"] is None and row["first_reply"] == first_reply),
        *(row for row in candidates if row["root"] == root or row["last_calls"] in recent_calls),
    ]
    return rows.conversation(by_evidence[0]) if by_evidence else None


def take_up(database: Connection, conversation: str, transcript: Transcript) -> None:
    """Store the edits that hold for this request again, in today's format."""
    links, edits = _chain(transcript.messages), Edits(database)
    current = None
    query = "SELECT kind, edit FROM edits WHERE conversation = ? ORDER BY rowid"
    for kind, stored in database.read(query, (conversation,)):
        old = json.loads(stored)
        if links[old["at"] : old["at"] + 1] != [old["link"]]:
            continue
        if kind == "trim":
            place = transcript.place(old["at"])
            cut = Edit("cut", place, place.mark, old["result"][0], old["text"])
            edits.add(conversation, new_rows(None, None, [cut]))
        elif _has_the_same_results(transcript.messages[: old["at"] + 1], old["results"]):
            handover, shortened = _converted(old, transcript)
            revision = Revision(RevisionKind.COMPACTION, current, handover.anchor, turn=0)
            owned = [
                NewRow(table, row | {"revision": revision.id}) for table, row in new_rows(None, handover, shortened)
            ]
            edits.add(conversation, [revision_row(revision), *owned])
            current = revision.id
    database.write(update(conversation, {"revision": current}))


def _has_the_same_results(messages: list[Message], stored: list[list[int]]) -> bool:
    results = [message for message in messages if message.role == "tool"]
    return all(
        checksum(result) == its_checksum or _BLANKED.fullmatch(result.text)
        for result, (its_checksum, _) in zip(results, stored, strict=True)
    )


def _converted(old: dict[str, Any], transcript: Transcript) -> tuple[Handover, list[Edit]]:
    """Convert a compaction. Where it began at a user turn, its text took the place of that turn's."""
    start, first_kept = transcript.place(old["start"]), transcript.messages[old["start"]]
    anchor, text, edits = transcript.place(old["at"]).mark, old["text"], []
    if first_kept.role == "user" and first_kept.media:
        text, edits = "", [Edit("shorten", start, anchor, checksum(first_kept), text)]
    elif first_kept.role == "user":
        start = start._replace(offset=start.offset + 1)
    origin = transcript.place(old["origin"]) if old["origin"] or not old["summary"] else None
    return Handover(anchor, start, origin, old["summary"], text, basis=""), edits
