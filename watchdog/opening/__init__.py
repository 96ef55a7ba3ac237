"""The opening is the system prompt and the tools. This folder keeps the tools from crowding the window."""
