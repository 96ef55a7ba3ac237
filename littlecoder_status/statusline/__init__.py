"""`lcs statusline`, Claude Code's status line."""
