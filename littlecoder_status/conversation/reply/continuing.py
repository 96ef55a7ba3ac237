"""Finds out whether the server would continue a reply, from the prompt that it would make of the request."""

from ...dialects import CHAT
from ...watchdog.messages import Call, Message
from ...watchdog.reply.problems import Prefix
from ..turn import Attempt

_REASONING = "THE-REASONING"
_TEXT = "THE-TEXT"


async def can_continue(attempt: Attempt, prefix: Prefix) -> bool:
    """Return whether the model would go on from the prefix, and could still call a tool. It costs no token."""
    draft = attempt.draft
    view = attempt.history.view()
    if prefix.is_empty or draft.dialect.path in attempt.server.learnt.refuses_to_continue:
        return False
    if draft.mended(view)[-1].role == "assistant":  # the agent has begun the reply itself
        return False
    if draft.prompt.wants_json and prefix.text:  # the server's grammar would begin again
        return False
    sample = Prefix(_REASONING if prefix.reasoning else "", _TEXT if prefix.text else "", prefix.is_thinking)
    begun = await attempt.server.render(CHAT.continuing(draft.as_chat(view), sample)) or ""
    if prefix.text or prefix.is_thinking:
        return begun.rstrip().endswith(sample.text or sample.reasoning)

    # Some templates close a thought in one way before a call, and in another before the answer.
    closing = _after_the_reasoning(begun)
    name = draft.prompt.tool_names[0] if draft.prompt.may_call else None
    reply = Message(
        "assistant", "" if name else _TEXT, (Call("call12345", name, "{}"),) if name else (), reasoning=_REASONING
    )
    ending = Message("tool", ".", call_id="call12345") if name else Message("user", ".")
    acted = _after_the_reasoning(await attempt.server.render(draft.as_chat([*view, reply, ending])) or "")
    if acted:
        return bool(closing) and acted.startswith(closing)
    return bool(closing) and not begun.endswith((await attempt.server.render(draft.as_chat(view)) or "")[-12:])


def _after_the_reasoning(prompt: str) -> str:
    """Return what follows the sample reasoning, without any space."""
    return "".join(prompt.partition(_REASONING)[2].split())
