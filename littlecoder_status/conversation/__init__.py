"""Takes a parsed request to the body to send, and records its answer. Start reading at way.py."""
