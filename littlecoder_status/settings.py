"""Settings: a flag, then the environment, then the default. `lcs status` loads this, so it imports little."""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_PERCENT = 80.0
DEFAULT_UPSTREAM = "http://127.0.0.1:8080"
ASSUMED_WINDOW = 32768
_STORE = "lcs.sqlite3"


class SettingError(Exception):
    """Its message is for the user."""


class Settings(NamedTuple):
    state_dir: Path
    upstream: str = DEFAULT_UPSTREAM
    percent: float = DEFAULT_PERCENT
    compact_with: str = "auto"
    no_watchdog: bool = False
    no_read_guard: bool = False
    no_idle_work: bool = False
    context_window: int | None = None
    given: frozenset[str] = frozenset()
    """The names of the fields that the user has set."""

    @property
    def compact_at(self) -> float | None:
        """None when the watchdog is off."""
        return self.percent if 0 < self.percent < 100 and not self.no_watchdog else None

    @property
    def store_path(self) -> Path:
        return self.state_dir / _STORE

    @property
    def vocabulary_path(self) -> Path:
        return self.state_dir / "cl100k_base.tiktoken"

    @property
    def log_path(self) -> Path:
        return self.state_dir / "lcs.log"


def expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for an unknown ~user)


def _folder(text: str) -> Path:
    return expanded(text).absolute()


def _address(text: str) -> str:
    from .addresses import server_root

    return server_root(text)


def _percent(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    if 0 < percent < 1:
        print(f"lcs: LITTLE_CODER_COMPACT_AT_PERCENT={text!r} is under one percent. For 80%, set 80.", file=sys.stderr)
    if math.isfinite(percent):
        return percent
    print(f"lcs: LITTLE_CODER_COMPACT_AT_PERCENT={text!r} is not a number; using 80.", file=sys.stderr)
    return DEFAULT_PERCENT


def _way_to_compact(text: str) -> str:
    if text.lower() not in ("auto", "summary"):
        raise ValueError(text)
    return text.lower()


def _switch(text: str) -> bool:
    if text.lower() in ("1", "true", "t", "yes", "y", "on"):
        return True
    if text.lower() in ("0", "false", "f", "no", "n", "off"):
        return False
    raise ValueError(text)


def _window(text: str) -> int:
    size = float(text)
    if not (512 <= size <= 2**31 and size.is_integer()):
        raise ValueError(text)
    return int(size)


class Variable(NamedTuple):
    name: str
    parse: Callable[[str], Any]
    """Raises ValueError."""
    wanted: str = ""


_SWITCH = "1 to switch it off, or 0"
VARIABLES = {
    "percent": Variable("LITTLE_CODER_COMPACT_AT_PERCENT", _percent),
    "compact_with": Variable("LITTLE_CODER_COMPACT_WITH", _way_to_compact, "auto or summary"),
    "no_watchdog": Variable("LITTLE_CODER_NO_COMPACT_WATCHDOG", _switch, _SWITCH),
    "no_read_guard": Variable("LITTLE_CODER_NO_READ_GUARD", _switch, _SWITCH),
    "no_idle_work": Variable("LITTLE_CODER_NO_IDLE_WORK", _switch, _SWITCH),
    "upstream": Variable(
        "LLAMACPP_BASE_URL", _address, "an address such as http://127.0.0.1:8080, with no password or query in it"
    ),
    "context_window": Variable(
        "LITTLE_CODER_CONTEXT_WINDOW", _window, "a whole number of tokens, at least 512, such as 32768"
    ),
    "state_dir": Variable("LITTLE_CODER_STATE_DIR", _folder),
}


def _given(variable: Variable) -> str:
    """A name may be in any letter case, and a blank value is an unset one."""
    values = [value for name, value in os.environ.items() if name.upper() == variable.name]
    return values[-1].strip() if values else ""


def store_path() -> Path:
    """For commands that need no other setting."""
    return _state_dir() / _STORE


def _state_dir() -> Path:
    if given := _given(VARIABLES["state_dir"]):
        return _folder(given)
    import platformdirs

    return platformdirs.user_state_path("littlecoder-status")


def load(upstream: str | None = None) -> Settings:
    values: dict[str, Any] = {}
    for field, variable in VARIABLES.items():
        name, text = variable.name, _given(variable) or None
        if field == "upstream" and upstream is not None:
            name, text = "--upstream", upstream
        try:
            if text is not None:
                values[field] = variable.parse(text)
        except ValueError:
            raise SettingError(f"{name}={text!r} cannot be used. Set {variable.wanted}.") from None
    given = frozenset(values)
    values["state_dir"] = _state_dir()
    return Settings(**values, given=given)


def own_command() -> list[str]:
    """How another program can call this lcs, whatever its PATH."""
    script = Path(sys.argv[0]).absolute()
    if script.stem in ("lcs", "littlecoder-status") and script.exists():
        return [script.as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "littlecoder_status"]
