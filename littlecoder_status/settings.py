"""Settings: a flag, then the environment, then the default."""

import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from .addresses import server_root

DEFAULT_PERCENT = 80.0
DEFAULT_UPSTREAM = "http://127.0.0.1:8080"
ASSUMED_WINDOW = 32768
_SWITCH = "1 to switch it off, or 0"
_ADDRESS = "an address such as http://127.0.0.1:8080, with no password or query in it"


class SettingError(Exception):
    """Its message is for the user."""


def expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for an unknown ~user)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(validate_default=False)

    percent: float = Field(DEFAULT_PERCENT, alias="LITTLE_CODER_COMPACT_AT_PERCENT")
    no_watchdog: bool = Field(False, alias="LITTLE_CODER_NO_COMPACT_WATCHDOG", description=_SWITCH)
    no_read_guard: bool = Field(False, alias="LITTLE_CODER_NO_READ_GUARD", description=_SWITCH)
    upstream: Annotated[str, BeforeValidator(server_root)] = Field(
        DEFAULT_UPSTREAM, alias="LLAMACPP_BASE_URL", description=_ADDRESS
    )
    context_window: int | None = Field(
        None,
        alias="LITTLE_CODER_CONTEXT_WINDOW",
        ge=512,
        le=2**31,
        description="a whole number of tokens, at least 512, such as 32768",
    )
    state_dir: Path = Field(platformdirs.user_state_path("littlecoder-status"), alias="LITTLE_CODER_STATE_DIR")

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        """Flags, then the environment, where a blank value is an unset one."""

        def environment() -> dict[str, str]:
            return {name: value.strip() for name, value in sources["env_settings"]().items() if value.strip()}

        return sources["init_settings"], environment

    @field_validator("percent", mode="before")
    @classmethod
    def _percent_or_default(cls, value: str) -> float:
        try:
            percent = float(value.removesuffix("%"))
        except ValueError:
            percent = math.nan
        if math.isfinite(percent):
            return percent
        print(f"lcs: LITTLE_CODER_COMPACT_AT_PERCENT={value!r} is not a number; using 80.", file=sys.stderr)
        return DEFAULT_PERCENT

    @field_validator("state_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return expanded(path).absolute()

    @property
    def compact_at(self) -> float | None:
        """None when the watchdog is off."""
        return self.percent if 0 < self.percent < 100 and not self.no_watchdog else None

    @property
    def store_path(self) -> Path:
        return self.state_dir / "lcs.sqlite3"

    @property
    def vocabulary_path(self) -> Path:
        return self.state_dir / "cl100k_base.tiktoken"

    @property
    def log_path(self) -> Path:
        return self.state_dir / "lcs.log"


def load(upstream: str | None = None) -> Settings:
    flags: dict[str, Any] = {} if upstream is None else {"LLAMACPP_BASE_URL": upstream}
    try:
        return Settings(**flags)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = next(field for field in Settings.model_fields.values() if field.alias == error["loc"][0])
        name = "--upstream" if field.alias in flags else field.alias
        raise SettingError(f"{name}={error['input']!r} cannot be used. Set {field.description}.") from None


def own_command() -> list[str]:
    """How another program can call this lcs, whatever its PATH."""
    script = Path(sys.argv[0]).absolute()
    if script.stem in ("lcs", "littlecoder-status") and script.exists():
        return [script.as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "littlecoder_status"]
