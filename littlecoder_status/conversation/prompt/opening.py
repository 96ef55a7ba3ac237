"""Keeps the opening, which is the system prompt and the tools, steady and small."""

from dataclasses import replace

from ...dialects.tools import definitions_in
from ...store.events import EventKind
from ...watchdog.bytes_per_token import SCHEMA_BYTES_PER_TOKEN
from ...watchdog.cache.system_prompt import SteadyPrompt
from ...watchdog.opening.shrink import CROWDED, ToolForms, choose_forms
from ...watchdog.transcript.transcript import is_unique
from ..draft import Draft
from ..scope import Scope
from ..server import ServedModel
from ..turn import Attempt

MOST_COUNTS = 3


async def steady_the_opening(scope: Scope, attempt: Attempt) -> Attempt:
    """Give the model the opening that it has read, and notes on what the agent has changed in its prompt since."""
    turn = attempt.turn
    stored = scope.store.steady.system_prompt(scope.conversation_id, attempt.history.branch)
    if stored and not scope.settings.no_steady_prompt:
        attempt = _with_the_tools_in_order(scope, attempt, stored.tool_order)
    steady = _held(scope, attempt, stored)
    has_same_tools = stored and stored.model_and_tools in (None, steady.model_and_tools)
    if scope.settings.no_slim_tools:
        forms: ToolForms = ()
    elif stored and has_same_tools and await _still_work(attempt, stored.tool_forms):
        forms = stored.tool_forms
    else:  # the conversation is new, or its cache is lost anyway
        forms = await _forms_for_now(scope, attempt)
    steady = replace(steady, tool_forms=forms)

    draft = attempt.draft.with_tools(forms)
    if steady != stored and scope.occasion.is_side:
        return with_draft(attempt, draft)
    lacks_the_order = stored and stored.tool_order != steady.tool_order
    if steady != stored or (lacks_the_order and not scope.occasion.is_side):
        scope.store.steady.set_system_prompt(scope.conversation_id, anchor_of_an_opening(attempt), steady)
        _tell_of_the_notes(scope, attempt, stored, steady)
        await tell_of_the_tools(scope, attempt, draft, stored.tool_forms if stored else ())
    if not scope.settings.no_steady_prompt:
        draft = draft.with_system(steady.forwarded)
    history = replace(attempt.history, notes=steady.notes_in(turn.transcript) or {})
    return with_draft(replace(attempt, history=history), draft)


async def draft_for_a_compaction(scope: Scope, attempt: Attempt) -> Draft:
    """Return the agent's current system prompt with tools that suit it. A compaction loses the cache anyway."""
    return agents_draft(attempt).with_tools(await _forms_for_now(scope, attempt))


def agents_draft(attempt: Attempt) -> Draft:
    return replace(
        attempt.turn.draft, extra_mends=attempt.draft.extra_mends, takes_attachments=attempt.draft.takes_attachments
    )


def with_draft(attempt: Attempt, draft: Draft) -> Attempt:
    window = replace(attempt.window, opening_bytes=draft.prompt.opening_size)
    return replace(attempt, draft=draft, window=window)


def adopted(scope: Scope, attempt: Attempt, forms: ToolForms = ()) -> SteadyPrompt:
    """Return the agent's system prompt as it is to be stored. If it is not to be held steady, its text is not."""
    steady = replace(SteadyPrompt.of(attempt.turn.draft.prompt), tool_forms=forms)
    return replace(steady, forwarded="", current="") if scope.settings.no_steady_prompt else steady


def anchor_of_an_opening(attempt: Attempt) -> str:
    """Return the newest name, or between two requests the anchor, since the user's next message is not known yet."""
    branch = attempt.history.branch
    return branch.newest_name if attempt.turn.occasion.is_a_request else branch.newest_anchor


def _with_the_tools_in_order(scope: Scope, attempt: Attempt, order: tuple[str, ...]) -> Attempt:
    """Undo a change in the tools' order, as when an MCP server reconnects. It would cost the whole cache."""
    draft = attempt.turn.draft.with_tools_in_order(order)
    if draft is attempt.turn.draft:
        return attempt
    scope.journal.log_once(EventKind.TOOLS, "Kept the tools in the order in which the model first read them.")
    attempt = replace(attempt, turn=replace(attempt.turn, draft=draft))
    return replace(attempt, draft=agents_draft(attempt))


def _held(scope: Scope, attempt: Attempt, stored: SteadyPrompt | None) -> SteadyPrompt:
    turn = attempt.turn
    if stored is None or scope.settings.no_steady_prompt:
        return adopted(scope, attempt)
    if stored.current != turn.draft.prompt.system and not _is_surely_this_conversation(attempt):
        return adopted(scope, attempt)
    steady = stored.following(turn.draft.prompt, turn.transcript, attempt.window.tokens)
    is_a_note_hidden = any(at < attempt.history.start for at in steady.notes_in(turn.transcript) or {})
    return adopted(scope, attempt) if is_a_note_hidden else steady


def _is_surely_this_conversation(attempt: Attempt) -> bool:
    """Return whether this is more than a greeting and its answer, which two projects could share."""
    marks = attempt.turn.transcript.marks
    return attempt.conversation.visit.header is not None or len(marks) > 1 or any(map(is_unique, marks))


async def _forms_for_now(scope: Scope, attempt: Attempt) -> ToolForms:
    draft = agents_draft(attempt)
    room = attempt.window.tokens * CROWDED
    size = draft.prompt.opening_size
    is_a_guess = attempt.conversation.serving.window_is_assumed and attempt.server.api.unanswered
    if scope.settings.no_slim_tools or is_a_guess or size / SCHEMA_BYTES_PER_TOKEN <= room:
        return ()
    definitions = definitions_in(draft.prompt.tools)
    profile = attempt.turn.transcript.profile
    forms: ToolForms = ()
    for _ in range(MOST_COUNTS):  # prose has fewer tokens to the byte than schemas, so the first choice can fall short
        smaller = draft.with_tools(forms)
        count = await _tokens_of_the_opening(scope, attempt, smaller)
        if count <= room:
            break
        bytes_that_fit = smaller.prompt.opening_size * room / count
        may_use_signatures = bool(await _takes_signatures(attempt))
        forms = choose_forms(definitions, profile, size - bytes_that_fit, may_use_signatures=may_use_signatures)
    return forms


async def _takes_signatures(attempt: Attempt) -> bool | None:
    """Return whether the template prints signatures, or None if the server could not be asked."""
    options = attempt.turn.draft.body.get("chat_template_kwargs") or {}
    if not isinstance(options, dict) or "tools" in options:
        return False
    return await attempt.server.prints_signatures()


async def _still_work(attempt: Attempt, forms: ToolForms) -> bool:
    """Return whether the forms still work. Another template under the same model's name may not print signatures."""
    has_signatures = any(one.form == "signature" for one in forms)
    return not has_signatures or await _takes_signatures(attempt) is not False


async def _tokens_of_the_opening(scope: Scope, attempt: Attempt, draft: Draft) -> int:
    return await ServedModel(scope, replace(attempt, draft=draft)).counter.count_the_opening()


def _tell_of_the_notes(scope: Scope, attempt: Attempt, stored: SteadyPrompt | None, steady: SteadyPrompt) -> None:
    journal = scope.changes
    if stored and len(steady.notes) > len(stored.notes):
        journal.log(
            EventKind.SYSTEM_PROMPT, "Kept the system prompt as it was, and told the model what has changed in it."
        )
    elif stored and stored.notes and not steady.notes:
        journal.log(EventKind.SYSTEM_PROMPT, "Took up the agent's current system prompt, and removed the notes.")


async def tell_of_the_tools(scope: Scope, attempt: Attempt, draft: Draft, earlier_forms: ToolForms) -> None:
    if draft.tool_forms == earlier_forms:
        return
    journal = scope.changes
    if not draft.tool_forms:
        journal.log(EventKind.TOOLS, "The tools go on whole again.")
        return
    whole = await _tokens_of_the_opening(scope, attempt, agents_draft(attempt))
    small = await _tokens_of_the_opening(scope, attempt, draft)
    text = (
        f"Shrank {len(draft.tool_forms)} of the {len(draft.prompt.tool_names)} tools, so that they and the system "
        f"prompt take about {attempt.window.percent(small)} of the window, and not {attempt.window.percent(whole)}. "
        "See `lcs context`."
    )
    (journal.log if earlier_forms else journal.notice)(EventKind.TOOLS, text, whole - small)
