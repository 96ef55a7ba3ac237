"""Keeps the opening, which is the system prompt and the tools, from crowding the window."""
