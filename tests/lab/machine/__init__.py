"""A state machine that does to a real proxy all that can happen to a conversation, with the default settings.

`rules` draws the moves, `moves` makes them, `stage` runs what they start, and `oracle` judges what the server saw.
A failure prints its moves as a command that plays them again: see `python -m lab.machine --help`.
"""
