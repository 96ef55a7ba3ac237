"""The name and the remedy of each cause of lost time."""

from ..status import KEEP_CHECKPOINTS, advice_on_own_compaction
from ..store.records import Conversation
from ..watchdog.cache.cache_miss import Cause
from ..watchdog.profiles import PROFILES, profile_named

HEADINGS: dict[Cause, str] = {
    "system": "The system prompt changed",
    "tools": "The tools changed",
    "message": "An earlier message changed",
    "options": "The model or its options changed",
    "template": "The chat template rewrote history",
    "reasoning": "The agent does not send the model's reasoning back",
    "slot": "Another conversation took the slot",
    "side": "The agent made side requests",
    "resume": "The conversation was resumed",
    "restart": "The server restarted",
    "compaction": "lcs compacted",
    "steering": "You changed the history",
    "agent": "The agent compacted",
    "checkpoint": "The server lacked a checkpoint",
    "server": "The server did not reuse its cache",
    "undecided": "The cause is not known",
}
_REMEDIES: dict[Cause, str] = {
    "system": "Keep what changes out of the system prompt. lcs holds it steady only against small changes.",
    "tools": "Keep one set of tools for the session: start MCP servers first, and avoid modes that swap tools.",
    "message": "Switch off the agent's own pruning and compaction. A rewind also causes this.",
    "options": "Choose the model and the thinking level before you start, and keep them.",
    "template": """Keep old reasoning: for Qwen, --chat-template-kwargs '{"preserve_thinking": true}'.""",
    "reasoning": "lcs knows no setting for that in this agent. Try a newer version of it, or another API.",
    "slot": "Give llama-server more slots (-np) or a larger --cache-ram.",
    "side": "Switch off the agent's titles, suggestions and memory, or send them to another server.",
    "resume": "None is needed. llama-server keeps more conversations with a larger --cache-ram.",
    "restart": "If you did not restart it, look at the server's log for the reason.",
    "compaction": "None is needed. A larger window or a higher LITTLE_CODER_COMPACT_AT_PERCENT makes it rarer.",
    "steering": "",
    "agent": "Leave compacting to lcs, which keeps more of the cache: use `lcs compact`.",
    "checkpoint": KEEP_CHECKPOINTS,
    "server": "Unless it restarted, run `lcs doctor`. Hybrid and sliding-window models need --ctx-checkpoints.",
    "undecided": "If it recurs, run `lcs doctor`, and look at the server's log for that turn.",
}


def remedy_for(cause: Cause, conversation: Conversation) -> str:
    visit = conversation.visit
    if cause == "agent" and not visit.agent:
        return advice_on_own_compaction(conversation)
    if cause == "side" and (setting := profile_named(visit.profile).side_requests):
        return f"To switch them off, set {setting}."
    if cause == "reasoning" and (setting := profile_named(visit.profile).returns_reasoning):
        return f"Set {setting}."
    recipe_applied = conversation.watchdog != "off" or visit.metered_only
    for profile in PROFILES:
        if recipe_applied and visit.agent in profile.commands and cause in profile.remedies:
            return profile.remedies[cause]
    return _REMEDIES[cause]
