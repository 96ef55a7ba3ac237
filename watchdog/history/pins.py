"""Has the model read exactly the user's pins: in the handover, or else in a note on the newest message."""

from dataclasses import replace

from .. import prompts
from ..bytes_per_token import CODE_BYTES_PER_TOKEN
from ..messages import byte_length
from .history import History, PinNote


def estimated_tokens(pins: tuple[str, ...]) -> float:
    return sum(map(byte_length, pins)) / CODE_BYTES_PER_TOKEN


def reads_the_pins(history: History) -> bool:
    """Return whether the last word that the model reads on pins has each of them, and no other."""
    if notes := [at for at in history.pin_notes if at >= history.start]:
        return history.pin_notes[max(notes)].pins == history.pins
    return has_the_pins(_text_with_the_pins(history), history.pins)


def has_the_pins(text: str, pins: tuple[str, ...]) -> bool:
    """Return whether the end of a handover has each of the pins, and no other."""
    text += "\n\n"
    return text.count(prompts.PINNED) == len(pins) and all(f"{prompts.PINNED}\n{pin}\n\n" in text for pin in pins)


def with_the_pins(history: History) -> History:
    """Return the history with a note on its newest message, if the model would not read the pins otherwise."""
    newest = len(history.messages) - 1
    if reads_the_pins(history) or history.messages[newest].role == "assistant":
        return history
    earlier = replace(history, pin_notes={at: note for at, note in history.pin_notes.items() if at != newest})
    if reads_the_pins(earlier):
        return earlier
    return replace(earlier, pin_notes={**earlier.pin_notes, newest: PinNote(history.pins, _note(earlier))})


def _note(history: History) -> str:
    first_lines = [pin.partition("\n")[0] for pin in history.pins]
    gone = [line for line in _first_lines_read(history) if line not in first_lines]
    lines = [prompts.PINS_CHANGED if history.pins else prompts.NO_PINS]
    lines += [f"- {pin}" for pin in history.pins]
    lines += [prompts.UNPINNED.format(start=line[:100]) for line in gone]
    return "\n".join([*lines, prompts.END_OF_THE_PINS])


def _first_lines_read(history: History) -> list[str]:
    """Return the first line of each pin that holds for the model now."""
    if notes := [at for at in history.pin_notes if at >= history.start]:
        pins = list(history.pin_notes[max(notes)].pins)
    else:
        pins = _text_with_the_pins(history).split(f"{prompts.PINNED}\n")[1:]
    return [pin.partition("\n")[0] for pin in pins]


def _text_with_the_pins(history: History) -> str:
    """Return what the model reads of the pins outside of notes. In format 2 they could follow a dropped output."""
    outputs = [at for at in history.edits if at >= history.start and history.messages[at].role != "assistant"]
    stubs = [edit.text for at in outputs for edit in history.edits[at] if edit.kind == "drop"]
    return "\n\n".join([_handovers_end(history), *(stub for stub in stubs if f"\n\n{prompts.PINNED}\n" in stub)])


def _handovers_end(history: History) -> str:
    """Return the part of the handover that has the pins. An agent may send one of ours back as a reply."""
    if history.start == 0 and history.has_an_echoed_handover:
        return history.messages[history.transcript.replies[0]].text.rpartition(prompts.END_OF_THE_RECORD)[2]
    return history.handover.text[history.handover.head or 0 :] if history.handover else ""
