"""The profile of aider. It has no tools and rewrites its history for each request, so `lcs run` only meters it."""

from dataclasses import replace

from .cautious import CAUTIOUS

_REMEDY = (
    "aider puts its repo map and the added files before the newest message, and writes them anew when they change. "
    "/add the files at the start, and give it --map-refresh files."
)

AIDER = replace(
    CAUTIOUS,
    name="aider",
    system_prompt=r"\AAct as an expert (?:software developer|code analyst|architect)",
    commands=("aider",),
    remedies={"system": _REMEDY, "message": _REMEDY},
)
