"""`lcs run`: an agent as a child process, with a proxy and a line of its own."""
