"""Writes the handover: the one message that stands for the compacted turns."""
