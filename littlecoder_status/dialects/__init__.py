"""The only place that knows wire formats."""

from .base import Dialect
from .chat import ChatCompletions

DIALECTS: tuple[Dialect, ...] = (ChatCompletions(),)


def dialect_for(path: str) -> Dialect | None:
    return next((dialect for dialect in DIALECTS if path.rstrip("/").endswith(dialect.path)), None)
