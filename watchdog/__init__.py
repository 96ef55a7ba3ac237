"""Decides what the model reads. Pure: it knows no wire format, network, disk, clock or environment."""
