"""Recall gives the model hidden text back."""
