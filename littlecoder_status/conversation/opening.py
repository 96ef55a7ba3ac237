"""Keeps the opening, which is the system prompt and the tools, steady and small."""

from dataclasses import replace

from ..dialects.tools import definitions_in
from ..line import ASSUMED
from ..store.events import EventKind
from ..watchdog.cache.system_prompt import SteadyPrompt
from ..watchdog.opening.shrink import CROWDED, ToolForms, choose_forms
from ..watchdog.transcript.transcript import is_unique
from .draft import Draft
from .served_model import ServedModel
from .turn import Attempt

FEWEST_BYTES_PER_TOKEN = 2
MOST_COUNTS = 3


async def steady_the_opening(attempt: Attempt) -> Attempt:
    """Give the model the opening that it has read, and notes on what the agent has changed in its prompt since."""
    turn = attempt.turn
    stored = turn.store.steady.system_prompt(turn.conversation_id, attempt.history.branch)
    steady = _held(attempt, stored)
    if turn.service.settings.no_slim_tools:
        forms: ToolForms = ()
    elif (
        stored
        and stored.model_and_tools in (None, steady.model_and_tools)
        and await _still_work(attempt, stored.tool_forms)
    ):
        forms = stored.tool_forms
    else:  # the conversation is new, or its cache is lost anyway
        forms = await _forms_for_now(attempt)
    steady = replace(steady, tool_forms=forms)

    draft = attempt.draft.with_tools(forms)
    if steady != stored and not turn.occasion.stores_edits:
        return with_draft(attempt, draft)
    if steady != stored:
        turn.store.steady.set_system_prompt(turn.conversation_id, anchor_of_an_opening(attempt), steady)
        _tell_of_the_notes(attempt, stored, steady)
        await tell_of_the_tools(attempt, draft, stored.tool_forms if stored else ())
    if not turn.service.settings.no_steady_prompt:
        draft = draft.with_system(steady.forwarded)
    history = replace(attempt.history, notes=steady.notes_in(turn.transcript) or {})
    return with_draft(replace(attempt, history=history), draft)


async def draft_for_a_compaction(attempt: Attempt) -> Draft:
    """A compaction loses the cache, so it brings the agent's current system prompt, and tools that suit it."""
    return agents_draft(attempt).with_tools(await _forms_for_now(attempt))


def agents_draft(attempt: Attempt) -> Draft:
    return replace(
        attempt.turn.draft, extra_mends=attempt.draft.extra_mends, takes_attachments=attempt.draft.takes_attachments
    )


def with_draft(attempt: Attempt, draft: Draft) -> Attempt:
    window = replace(attempt.window, preamble_bytes=draft.prompt.preamble_size)
    return replace(attempt, draft=draft, window=window)


def adopted(attempt: Attempt, forms: ToolForms = ()) -> SteadyPrompt:
    """Give the agent's system prompt as it is to be stored. If it is not to be held steady, its text is not."""
    steady = replace(SteadyPrompt.of(attempt.turn.draft.prompt), tool_forms=forms)
    return replace(steady, forwarded="", current="") if attempt.turn.service.settings.no_steady_prompt else steady


def anchor_of_an_opening(attempt: Attempt) -> str:
    """Between two requests the user's next message is not known yet, and so there is no tip."""
    branch = attempt.history.branch
    return branch.newest_tip if attempt.turn.occasion.is_a_request else branch.newest_anchor


def _held(attempt: Attempt, stored: SteadyPrompt | None) -> SteadyPrompt:
    turn = attempt.turn
    if stored is None or turn.service.settings.no_steady_prompt:
        return adopted(attempt)
    if stored.current != turn.draft.prompt.system and not _is_surely_this_conversation(attempt):
        return adopted(attempt)
    steady = stored.following(turn.draft.prompt, turn.transcript, attempt.window.tokens)
    is_a_note_hidden = any(at < attempt.history.start for at in steady.notes_in(turn.transcript) or {})
    return adopted(attempt) if is_a_note_hidden else steady


def _is_surely_this_conversation(attempt: Attempt) -> bool:
    """Two projects can share a greeting and its answer, and neither may get the other's system prompt."""
    marks = attempt.turn.transcript.marks
    return attempt.conversation.visit.header is not None or len(marks) > 1 or any(map(is_unique, marks))


async def _forms_for_now(attempt: Attempt) -> ToolForms:
    draft = agents_draft(attempt)
    room = attempt.window.tokens * CROWDED
    size = draft.prompt.preamble_size
    is_a_guess = attempt.conversation.serving.n_ctx_source == ASSUMED and attempt.server.api.unanswered
    if attempt.turn.service.settings.no_slim_tools or is_a_guess or size / FEWEST_BYTES_PER_TOKEN <= room:
        return ()
    definitions = definitions_in(draft.prompt.tools)
    profile = attempt.turn.transcript.profile
    forms: ToolForms = ()
    for _ in range(MOST_COUNTS):  # prose has fewer tokens to the byte than schemas, so the first choice can fall short
        smaller = draft.with_tools(forms)
        count = await _tokens_of_the_opening(attempt, smaller)
        if count <= room:
            break
        bytes_that_fit = smaller.prompt.preamble_size * room / count
        may_use_signatures = bool(await _takes_signatures(attempt))
        forms = choose_forms(definitions, profile, size - bytes_that_fit, may_use_signatures=may_use_signatures)
    return forms


async def _takes_signatures(attempt: Attempt) -> bool | None:
    """The answer is None if the server could not be asked."""
    options = attempt.turn.draft.body.get("chat_template_kwargs") or {}
    if not isinstance(options, dict) or "tools" in options:
        return False
    return await attempt.server.prints_signatures()


async def _still_work(attempt: Attempt, forms: ToolForms) -> bool:
    """Another template, under the same model's name, may fail on a signature or print nothing for it."""
    has_signatures = any(form == "signature" for _, form in forms)
    return not has_signatures or await _takes_signatures(attempt) is not False


async def _tokens_of_the_opening(attempt: Attempt, draft: Draft) -> int:
    return await ServedModel(replace(attempt, draft=draft)).counter.preamble()


def _tell_of_the_notes(attempt: Attempt, stored: SteadyPrompt | None, steady: SteadyPrompt) -> None:
    journal = attempt.turn.journal
    if stored and len(steady.notes) > len(stored.notes):
        journal.log(
            EventKind.SYSTEM_PROMPT, "Kept the system prompt as it was, and told the model what has changed in it."
        )
    elif stored and stored.notes and not steady.notes:
        journal.log(EventKind.SYSTEM_PROMPT, "Took up the agent's current system prompt, and removed the notes.")


async def tell_of_the_tools(attempt: Attempt, draft: Draft, earlier_forms: ToolForms) -> None:
    if draft.tool_forms == earlier_forms:
        return
    journal = attempt.turn.journal
    if not draft.tool_forms:
        journal.log(EventKind.TOOLS, "The tools go on whole again.")
        return
    whole = await _tokens_of_the_opening(attempt, agents_draft(attempt))
    small = await _tokens_of_the_opening(attempt, draft)
    text = (
        f"Shrank {len(draft.tool_forms)} of the {len(draft.prompt.tool_names)} tools, so that they and the system "
        f"prompt take about {attempt.window.percent(small)} of the window, and not {attempt.window.percent(whole)}. "
        "See `lcs context`."
    )
    (journal.log if earlier_forms else journal.notice)(EventKind.TOOLS, text, whole - small)
