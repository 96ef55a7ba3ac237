"""The only place that knows wire formats."""

from .base import Dialect
from .chat import ChatCompletions
from .messages import Messages
from .responses import Responses

CHAT, MESSAGES = ChatCompletions(), Messages()


def dialect_for(path: str) -> Dialect | None:
    return next((dialect for dialect in (CHAT, MESSAGES, Responses()) if path.endswith(dialect.path)), None)
