"""Reads the store, or asks the server, to tell the user why a run is slow."""
