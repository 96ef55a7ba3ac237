"""The handover is the one message that stands for the compacted turns."""
