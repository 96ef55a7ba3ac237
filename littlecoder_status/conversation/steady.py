"""Keeps the start of a prompt the same from one request to the next: its clocks, and its system prompt."""

from dataclasses import replace
from datetime import UTC, datetime

from ..watchdog.branch import Branch
from ..watchdog.clock import Clocks
from ..watchdog.system_prompt import SteadyPrompt
from .occasion import Occasion
from .turn import Turn


def steady_the_clocks(turn: Turn) -> None:
    conversation, stored = turn.journal.conversation.id, turn.service.store.steady
    present = [now.hour * 60 + now.minute for now in (datetime.now(), datetime.now(UTC))]
    clocks = Clocks(stored.clocks(conversation), present)
    system = clocks.steady(turn.draft.prompt, turn.history.transcript)
    stored.add_clocks(conversation, clocks.learned)
    turn.draft = replace(turn.draft.with_system(system), agents_system=system)


def steady_the_system_prompt(turn: Turn) -> None:
    if turn.service.settings.no_steady_prompt:
        return
    journal, transcript = turn.journal, turn.history.transcript
    prompt = replace(turn.draft.prompt, system=turn.draft.agents_system)
    stored = turn.service.store.steady.system_prompt(journal.conversation.id, transcript)
    steady = stored.following(prompt, transcript, journal.window.tokens) if stored else SteadyPrompt.of(prompt)
    if steady != stored and turn.occasion is Occasion.SIDE:
        return
    notes = steady.notes_in(transcript) or {}
    if any(at < turn.history.start for at in notes):  # a clear has hidden one
        steady, notes = steady.adopted(), {}
    if steady != stored:
        _store(turn, steady)
    if stored and len(steady.notes) > len(stored.notes):
        journal.log("system prompt", "Kept the system prompt as it was, and told the model what has changed in it.")
    turn.draft, turn.history = turn.draft.with_system(steady.forwarded), replace(turn.history, notes=notes)


def adopt_the_system_prompt(turn: Turn) -> None:
    """For when a compaction is about to cost the cache anyway."""
    stored = turn.service.store.steady.system_prompt(turn.journal.conversation.id, turn.history.transcript)
    if stored and turn.occasion is not Occasion.SIDE:
        _store(turn, stored.adopted())
        turn.journal.log("system prompt", "Took up the agent's current system prompt, with a compaction.")
    turn.draft, turn.history = turn.draft.with_system(turn.draft.agents_system), replace(turn.history, notes={})


def _store(turn: Turn, steady: SteadyPrompt) -> None:
    """Between two requests, the user's next message is not known yet."""
    branch = Branch(turn.history.transcript)
    anchor = branch.newest_tip if turn.occasion is Occasion.TURN else branch.newest_anchor
    turn.service.store.steady.set_system_prompt(turn.journal.conversation.id, anchor, steady)
