"""What `lcs run` needs to know of an agent. The defaults suit any command that honours OPENAI_BASE_URL."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ..paths import expanded

# An agent that is told of a window this large neither compacts nor lowers its output limit.
HUGE_WINDOW = 100_000_000

Servers = dict[str, str | None]


@dataclass(frozen=True)
class Wrapping:
    """The proxy and the run that an agent is to be pointed at."""

    proxy: str
    """The proxy's URL, without /v1."""
    redirected: Servers
    """The agent's servers whose requests go to the proxy."""
    watching: bool
    """Whether the watchdog is on, so that the agent's own compaction must be switched off."""
    scratch: Path
    """A private folder that lasts as long as the run."""
    window: int | None = None

    @property
    def v1(self) -> str:
        return f"{self.proxy}/v1"

    def url_like(self, url: str | None) -> str:
        """Return the proxy's URL, with /v1 only if the agent's own `url` has it."""
        return self.v1 if (url or "/v1").rstrip("/").lower().endswith("/v1") else self.proxy

    def write(self, name: str, value: Any) -> str:
        (self.scratch / name).touch(mode=0o600)  # it may hold a key
        (self.scratch / name).write_text(json.dumps(value), encoding="utf-8")
        return str(self.scratch / name)


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    shows_line: bool = False
    """Whether the agent draws the status line itself, and so gets no bottom row."""


@dataclass(frozen=True)
class Recipe:
    arguments: list[str]
    environment: Mapping[str, str]

    metered_only: ClassVar[bool] = False
    """Whether the agent rewrites its prompt every turn. Then it compacts by itself, and a run is one conversation."""
    headless_arguments: ClassVar[tuple[str, ...]] = ()
    """The arguments with which the agent does its task and ends."""
    resume_arguments: ClassVar[tuple[str, ...]] = ("--continue", "--resume")
    """The arguments with which the agent resumes an earlier conversation."""
    resume_the_latest: ClassVar[tuple[str, ...]] = ()
    """The arguments with which it resumes this folder's latest conversation, if it can."""
    lasting_options: ClassVar[tuple[str, ...]] = ("--model",)
    """The options that a resumed run needs again, as they choose the model or the server."""
    what_to_check: ClassVar[str] = "Check that it honours OPENAI_BASE_URL or LLAMACPP_BASE_URL, or use `lcs serve`."

    def servers(self) -> Servers:
        """Return the agent's base URLs by name, the selected one first. None is a setting that is not set."""
        return {"openai": self.environment.get("OPENAI_BASE_URL")}

    def fixed_servers(self) -> dict[str, Path]:
        """Return the names of the servers that lcs cannot redirect, each with the file that prevents it."""
        return {}

    def launch(self, wrapping: Wrapping) -> Launch:
        return Launch(self.arguments, {"OPENAI_BASE_URL": wrapping.v1, "LLAMACPP_BASE_URL": wrapping.v1})

    def model(self) -> str | None:
        """Return the model's name on the server, for an agent that has to be told its window."""
        return None

    def is_headless(self) -> bool:
        return self._has_any(self.headless_arguments)

    def resumes(self) -> bool:
        return self._has_any(self.resume_arguments)

    def arguments_to_resume(self, session: str) -> list[str]:
        """Return the arguments that resume this run, or none if nothing can. `session` is its id, if that is known."""
        return [*self.resume_the_latest, *self._lasting_arguments()] if self.resume_the_latest else []

    def _lasting_arguments(self) -> list[str]:
        return [self.arguments[index] for indexes, _ in self._find_options(self.lasting_options) for index in indexes]

    def _has_any(self, names: tuple[str, ...]) -> bool:
        return any(argument.partition("=")[0] in names for argument in self._before_dashes)

    def folder(self, variable: str, default: Path | str) -> Path:
        return expanded(self.environment.get(variable) or default)

    def option(self, *names: str) -> str | None:
        """Return the last value of a command-line option, given as `--name value` or `--name=value`."""
        return next(reversed(self.options(*names)), None)

    def options(self, *names: str) -> list[str]:
        return [value for _, value in self._find_options(names)]

    def arguments_with(self, *added: str, replacing: tuple[str, ...] = ()) -> list[str]:
        dropped = {index for indexes, _ in self._find_options(replacing) for index in indexes}
        kept = [argument for index, argument in enumerate(self._before_dashes) if index not in dropped]
        return [*kept, *added, *self.arguments[len(self._before_dashes) :]]

    @property
    def _before_dashes(self) -> list[str]:
        return self.arguments[: self.arguments.index("--")] if "--" in self.arguments else self.arguments

    def _find_options(self, names: tuple[str, ...]) -> list[tuple[list[int], str]]:
        """Return each use of these options, as its positions in the arguments and its value."""
        arguments, found = self._before_dashes, []
        for index, argument in enumerate(arguments):
            name, equals, value = argument.partition("=")
            if name in names and equals:
                found.append(([index], value))
            elif name in names and index + 1 < len(arguments):
                found.append(([index, index + 1], arguments[index + 1]))
        return found


def selected_first(servers: Servers, selected: str | None) -> Servers:
    return dict(sorted(servers.items(), key=lambda server: server[0] != selected))
