"""Where lcs and its files are. `lcs status` needs no other setting, and this is far quicker to load than they are."""

import os
import sys
from pathlib import Path

STORE_NAME = "lcs.sqlite3"


class SettingError(Exception):
    """Its message is for the user."""


def expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for an unknown ~user)


def variable(name: str) -> str:
    """As the settings read one: its name may be in any letter case, and a blank value is an unset one."""
    return {given.upper(): value for given, value in os.environ.items()}.get(name, "").strip()


def state_dir() -> Path:
    if given := variable("LITTLE_CODER_STATE_DIR"):
        return expanded(given).absolute()
    import platformdirs

    return platformdirs.user_state_path("littlecoder-status")


def store_path() -> Path:
    return state_dir() / STORE_NAME


def own_command() -> list[str]:
    """How another program can call this lcs, whatever its PATH."""
    script = Path(sys.argv[0]).absolute()
    if script.stem in ("lcs", "littlecoder-status") and script.exists():
        return [script.as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "littlecoder_status"]
