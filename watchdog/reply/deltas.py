"""What a reply is made of as it streams, in any API."""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    REASONING = auto()
    TEXT = auto()
    CALL_START = auto()
    ARGUMENTS = auto()
    END = auto()
    """The end of the reply, or of a part of it."""


class Delta(NamedTuple):
    kind: Kind
    text: str = ""
    """What it adds to the reply. The start of a call has the tool's name."""


END = Delta(Kind.END)
