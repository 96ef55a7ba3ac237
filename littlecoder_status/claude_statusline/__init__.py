"""Makes `lcs statusline`, which serves Claude Code alone. Every other agent gets its line from `lcs run`."""
