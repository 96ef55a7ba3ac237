"""Explanations for the user of what a conversation cost and why, from the store or from the server."""
