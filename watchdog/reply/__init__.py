"""Decisions about the model's reply."""
