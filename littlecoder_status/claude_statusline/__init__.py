"""`lcs statusline`, which is for Claude Code alone. Every other agent gets its line from `lcs run`."""
