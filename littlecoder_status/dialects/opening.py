"""The fields of a request that shape its opening, in any of the APIs."""

from .values import Json

_TEXTS = ("system", "instructions", "messages", "input", "tools")
_OPTIONS = ("model", "max_tokens", "parallel_tool_calls", "chat_template_kwargs")
_THINKING = ("reasoning_effort", "reasoning", "thinking", "enable_thinking", "output_config")


def without_other_fields(body: Json) -> Json:
    """Keep only what may reach the chat template. The other fields can name the user or the session."""
    return {key: body[key] for key in (*_TEXTS, *_OPTIONS, *_THINKING) if key in body}
