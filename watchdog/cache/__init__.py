"""Keeps the server's cache, and explains why it was lost."""
