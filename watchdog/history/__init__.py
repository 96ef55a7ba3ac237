"""Holds what the model reads: the transcript, with all that lcs has changed in it."""
