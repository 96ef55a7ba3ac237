"""Gives the model hidden text back."""
