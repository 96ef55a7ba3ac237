"""One recipe per agent. To add one, subclass Recipe in a file of its own and name its command here."""

from pathlib import Path

from .aider import Aider
from .claude import ClaudeCode
from .cline import Cline
from .codex import Codex
from .mini import MiniSweAgent
from .opencode import OpenCode
from .pi import LittleCoder, Pi
from .qwen import QwenCode
from .recipe import Recipe

RECIPES: dict[str, type[Recipe]] = {
    "aider": Aider,
    "claude": ClaudeCode,
    "cline": Cline,
    "codex": Codex,
    "little-coder": LittleCoder,
    "mini": MiniSweAgent,
    "mini-swe-agent": MiniSweAgent,
    "opencode": OpenCode,
    "pi": Pi,
    "qwen": QwenCode,
}


def recipe_for(command: str) -> type[Recipe]:
    return RECIPES.get(Path(command).stem.lower(), Recipe)
