"""The transcript is what the agent sent. This folder reads it, and names places in it."""
