"""The ways in which a request is made smaller. Start reading at ladder.py."""
