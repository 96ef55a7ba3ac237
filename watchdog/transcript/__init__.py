"""Reads what the agent sent, and names places in it."""
