"""The only place that knows wire formats."""

from .base import Dialect
from .chat import ChatCompletions
from .messages import Messages
from .responses import Responses

CHAT, MESSAGES, RESPONSES = DIALECTS = ChatCompletions(), Messages(), Responses()


def dialect_for(path: str) -> Dialect | None:
    return next((dialect for dialect in DIALECTS if path.endswith(dialect.path)), None)
