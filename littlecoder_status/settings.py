"""Settings, from a flag, else the environment, else the default. Only commands that talk to a server load them."""

import difflib
import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from . import paths
from .addresses import server_root
from .paths import SettingError

DEFAULT_PERCENT = 80.0
_PREFIX = "LITTLE_CODER_"
_ADDRESS_REMEDY = "an address such as http://127.0.0.1:8080, with no password or query in it"
_SWITCH_REMEDY = "1 to switch it off, or 0"


def _parse_percent(text: str) -> float:
    """Parse the threshold. As in little-coder, a bad value gives a warning and the default."""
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


class Settings(BaseSettings):
    """The settings. A field's alias is its variable, and its description is the remedy for a bad value."""

    model_config = SettingsConfigDict(frozen=True, validate_default=False)

    percent: Annotated[float, BeforeValidator(_parse_percent)] = Field(
        DEFAULT_PERCENT, alias="LITTLE_CODER_COMPACT_AT_PERCENT"
    )
    compact_with: Annotated[Literal["auto", "summary"], BeforeValidator(str.lower)] = Field(
        "auto", alias="LITTLE_CODER_COMPACT_WITH", description="auto or summary"
    )
    no_watchdog: bool = Field(False, alias="LITTLE_CODER_NO_COMPACT_WATCHDOG", description=_SWITCH_REMEDY)
    no_read_guard: bool = Field(False, alias="LITTLE_CODER_NO_READ_GUARD", description=_SWITCH_REMEDY)
    no_idle_work: bool = Field(False, alias="LITTLE_CODER_NO_IDLE_WORK", description=_SWITCH_REMEDY)
    no_steady_prompt: bool = Field(False, alias="LITTLE_CODER_NO_STEADY_PROMPT", description=_SWITCH_REMEDY)
    no_slim_tools: bool = Field(False, alias="LITTLE_CODER_NO_SLIM_TOOLS", description=_SWITCH_REMEDY)
    no_loop_alarm: bool = Field(False, alias="LITTLE_CODER_NO_LOOP_ALARM", description=_SWITCH_REMEDY)
    no_reply_watch: bool = Field(False, alias="LITTLE_CODER_NO_REPLY_WATCH", description=_SWITCH_REMEDY)
    upstream: Annotated[str, AfterValidator(server_root)] = Field(
        "http://127.0.0.1:8080", alias="LLAMACPP_BASE_URL", description=_ADDRESS_REMEDY
    )
    context_window: Annotated[int | None, Field(ge=512, le=2**31), BeforeValidator(lambda text: float(text))] = Field(
        None, alias="LITTLE_CODER_CONTEXT_WINDOW", description="a whole number of tokens, at least 512, such as 32768"
    )
    state_dir: Annotated[Path, AfterValidator(lambda path: paths.expanded(path).absolute())] = Field(
        default_factory=paths.state_dir, alias="LITTLE_CODER_STATE_DIR"
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, str]) -> dict[str, str]:
        return {name: text.strip() for name, text in given.items() if text.strip()}

    @property
    def compact_at(self) -> float | None:
        """The threshold in percent, or None if the watchdog is off."""
        return self.percent if 0 < self.percent < 100 and not self.no_watchdog else None

    @property
    def store_path(self) -> Path:
        return self.state_dir / paths.STORE_NAME

    @property
    def vocabulary_path(self) -> Path:
        return self.state_dir / "cl100k_base.tiktoken"

    @property
    def log_path(self) -> Path:
        return self.state_dir / "lcs.log"


def _warn_of_misspelt_variables() -> None:
    """Warn of near misses only, since little-coder has its own variables under the same prefix."""
    names = [str(field.alias) for field in Settings.model_fields.values()]
    known = [name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX)]
    for variable in os.environ:
        given = variable.upper().removeprefix(_PREFIX)
        if not variable.upper().startswith(_PREFIX) or given in known:
            continue
        with_more_words = [name for name in known if set(given.split("_")) <= set(name.split("_"))]
        if meant := with_more_words or difflib.get_close_matches(given, known, cutoff=0.8):
            print(f"lcs: {variable!r} is not a setting. Did you mean {_PREFIX}{meant[0]}?", file=sys.stderr)


def load(upstream: str | None = None) -> Settings:
    _warn_of_misspelt_variables()
    try:
        flags: dict[str, Any] = {} if upstream is None else {"LLAMACPP_BASE_URL": server_root(upstream)}
    except ValueError:
        raise SettingError(f"--upstream={upstream!r} cannot be used. Set {_ADDRESS_REMEDY}.") from None
    try:
        return Settings(**flags)
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        field = next(field for field in Settings.model_fields.values() if field.alias == name)
        value = paths.environment_variable(str(name))
        raise SettingError(f"{name}={value!r} cannot be used. Set {field.description}.") from None
