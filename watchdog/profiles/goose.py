"""The profile of goose. It has no tool for reading, as its model reads through the shell."""

from .profile import Profile, Tool

_ENDING = r"\n\nCommand (?:exited with code -?\d+|timed out(?: after \d+ seconds)?)\s*\Z"

GOOSE = Profile(
    "goose",
    tools=(
        Tool("edit", "edit", ("path", "before", "after"), done=r"\AEdited [^\n]* \(\d+ lines -> \d+ lines\)"),
        Tool("write", "edit", ("path", "content"), done=r"\A(?:Created|Wrote) [^\n]* \(\d+ lines\)"),
        Tool("shell", "shell", failed=_ENDING, exit_code=r"\n\nCommand exited with code (-?\d+)\s*\Z", framing=_ENDING),
    ),
    # goose writes this anew for each request and moves it to a later turn, so it is not kept as rules are.
    wrappers={"info-msg": "output"},
)
