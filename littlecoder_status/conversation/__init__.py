"""One request, from a parsed body to the body to send, and then the record of its answer. Start at turn.py."""
