"""What the store has to follow when the user rewinds or forks."""

from ..run_folder import RunFolder
from ..store import Store
from ..store.records import Conversation
from ..watchdog.branch import Branch
from ..watchdog.identity import trace_after
from ..watchdog.transcript import Transcript, reply_name


def inherit(store: Store, parent: Conversation, fork: Conversation, transcript: Transcript) -> None:
    """A fork goes on with the prompt and the pins of the point where it left."""
    branch = Branch(transcript)
    store.edits.copy(parent.id, fork.id, transcript)
    store.pins.copy(parent.id, fork.id, branch)
    store.steady.add_clocks(fork.id, store.steady.clocks(parent.id))
    if system_prompt := store.steady.system_prompt(parent.id, transcript):
        store.steady.set_system_prompt(fork.id, branch.newest_anchor, system_prompt)


def leave_the_old_one(store: Store, conversation: str, transcript: Transcript) -> None:
    """After a rewind that goes another way, a reply like one on the old way is still a new reply."""
    stored, fork = store.traces.of(conversation), transcript.newest_mark
    if fork in stored and stored[fork] != (trace := trace_after(transcript, fork)):
        marks = list(stored)
        # Anchors tell branches apart by the user's words, but not by outputs.
        store.traces.abandon(
            conversation, marks[marks.index(fork) + 1 :], anchors_too=trace.words == stored[fork].words
        )


def take_the_pins_along(store: Store, before: Conversation, transcript: Transcript) -> tuple[str, ...]:
    """Gives those that stay behind on another branch. Call it before the request's tips are saved."""
    branch, continues = Branch(transcript), False
    if transcript.replies and reply_name(transcript.messages[transcript.newest_reply]) == before.last_turn.relayed:
        # It echoes the last reply. If the words before that are new to us, the agent has rewritten them.
        answered = transcript.place(transcript.newest_reply - 1).mark
        continues = answered == before.visit.newest_mark and not store.traces.has_tip(before.id, branch, answered)
    return store.pins.follow(before, branch, continues=continues)


def take_waiting_pins(store: Store, folder: RunFolder, conversation: Conversation, transcript: Transcript) -> None:
    """They were made before the user's message, and so belong to the history without it."""
    if (current := folder.conversation(store)) and current.id == conversation.id:
        for text in folder.take_waiting_pins():
            store.pins.add(conversation, text, Branch(transcript).newest_anchor)
