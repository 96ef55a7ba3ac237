"""The agent's process, on any system. `has_terminal` tells whether both input and output are a terminal."""

import sys

if sys.platform == "win32":
    from .windows import has_terminal, run_child
else:
    from .posix import has_terminal, run_child

__all__ = ["has_terminal", "run_child"]
