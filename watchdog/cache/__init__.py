"""This folder keeps the server's cache, and explains why it was lost."""
