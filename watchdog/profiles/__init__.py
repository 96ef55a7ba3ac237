"""All that the watchdog knows of single agents: one profile for each, and a cautious one for any other."""

import functools
from collections.abc import Set

from ..messages import Prompt
from .aider import AIDER
from .cautious import CAUTIOUS
from .claude import CLAUDE_CODE
from .cline import CLINE
from .codex import CODEX
from .goose import GOOSE
from .mini import MINI_SWE_AGENT
from .opencode import OPENCODE
from .pi import PI
from .profile import Profile, compiled
from .qwen import QWEN_CODE
from .roo import ROO_CODE

PROFILES = (MINI_SWE_AGENT, GOOSE, PI, OPENCODE, QWEN_CODE, CODEX, CLINE, ROO_CODE, CLAUDE_CODE, AIDER, CAUTIOUS)
"""All profiles. Of two that fit equally well, the earlier is taken: goose's tools also fit pi."""

SESSION_HEADERS = tuple(profile.session_header for profile in PROFILES if profile.session_header)
SUB_AGENT_HEADERS = tuple(profile.sub_agent_header for profile in PROFILES if profile.sub_agent_header)
PARENT_HEADERS = tuple(profile.parent_header for profile in PROFILES if profile.parent_header)
_SEARCHED_CHARACTERS = 2000
_Signatures = tuple[tuple[str, frozenset[str]], ...]
"""Each tool's name, with the names of its parameters."""


def profile_named(name: str | None) -> Profile:
    return next((profile for profile in PROFILES if profile.name == name), CAUTIOUS)


def profile_of(prompt: Prompt) -> Profile:
    """Return the profile that fits the request's tools, or else its earlier calls, or else its system prompt."""
    tools = dict(zip(prompt.tool_names, prompt.tool_parameters, strict=True)) or _tools_called_in(prompt)
    if not tools:
        start = prompt.system[:_SEARCHED_CHARACTERS]
        return next((profile for profile in PROFILES if compiled(profile.system_prompt).search(start)), CAUTIOUS)
    return _best_for(tuple((name, frozenset(parameters)) for name, parameters in tools.items()))


@functools.lru_cache(maxsize=16)
def _best_for(tools: _Signatures) -> Profile:
    """Return the profile that shares most tools. It is cached, since an agent offers the same in every request."""
    best = max(PROFILES, key=lambda profile: _tools_in_common(profile, tools))
    return best if _tools_in_common(best, tools) >= min(len(tools), 2) else CAUTIOUS


def _tools_called_in(prompt: Prompt) -> dict[str, Set[str]]:
    latest = {call.name: call for message in prompt.messages for call in message.calls}
    return {name: call.parsed().keys() for name, call in latest.items()}


def _tools_in_common(profile: Profile, tools: _Signatures) -> int:
    """Count the shared tools. One with the same name and other parameters counts against the profile."""
    count = 0
    for name, parameters in tools:
        if keys := profile.tool(name).keys:
            count += 1 if parameters >= set(keys) else -1
    return count
