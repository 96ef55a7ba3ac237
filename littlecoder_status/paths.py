"""The locations of lcs and its files. They are apart from the settings, which are too slow to load for `lcs status`."""

import os
import sys
from pathlib import Path

STORE_NAME = "lcs.sqlite3"


class SettingError(Exception):
    """A setting that cannot be used. The message is for the user."""


def expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for an unknown ~user)


def environment_variable(name: str) -> str:
    """Return an environment variable as the settings read it: in any letter case, and stripped."""
    return {given.upper(): value for given, value in os.environ.items()}.get(name, "").strip()


def state_dir() -> Path:
    if given := environment_variable("LITTLE_CODER_STATE_DIR"):
        return expanded(given).absolute()
    import platformdirs

    return platformdirs.user_state_path("littlecoder-status")


def store_path() -> Path:
    return state_dir() / STORE_NAME


def own_command() -> list[str]:
    """Return the command by which another program can run this lcs, whatever its PATH."""
    script = Path(sys.argv[0]).absolute()
    if script.stem in ("lcs", "littlecoder-status") and script.exists():
        return [script.as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "littlecoder_status"]
