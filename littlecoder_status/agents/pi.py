"""The recipes for pi and little-coder, which is pi plus extensions. pi_extension/ does the work inside them."""

import json
import os
from dataclasses import replace
from pathlib import Path

from ..paths import own_command
from .config import Json, read_layers, table, tables, text
from .recipe import HUGE_WINDOW, Launch, Recipe, Servers, Wrapping, selected_first

EXTENSION = str(Path(__file__).parent / "pi_extension" / "index.js")
_SUBCOMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


class Pi(Recipe):
    headless_arguments = ("-p", "--print")
    resume_arguments = ("-c", "--continue", "-r", "--resume", "--session", "--session-id", "--fork")
    lasting_options = ("--model", "--provider", "--session-dir")
    what_to_check = "Check with /model that the selected model is on that server."

    def is_headless(self) -> bool:
        return super().is_headless() or self.option("--mode") in ("json", "rpc")

    def arguments_to_resume(self, session: str) -> list[str]:
        is_saved = session and not self._has_any(("--no-session",))
        return ["--session", session, *self._lasting_arguments()] if is_saved else []

    @property
    def _home(self) -> Path:
        return self.folder("PI_CODING_AGENT_DIR", "~/.pi/agent")

    def providers(self) -> Json:
        login = text(read_layers([self._home / "auth.json"]), "llama.cpp", "env", "LLAMA_BASE_URL")
        built_in = {"llama.cpp": {"baseUrl": url}} if (url := login or self.environment.get("LLAMA_BASE_URL")) else {}
        return table(read_layers([self._home / "models.json"]), "providers") | built_in

    def servers(self) -> Servers:
        providers = self.providers()
        settings = read_layers([self._home / "settings.json", ".pi/settings.json"])
        selected = text(settings, "defaultProvider")
        if pattern := self.option("--model"):
            named = [name for name in providers if pattern.lower().startswith(f"{name.lower()}/")]
            holding = [name for name in providers if _has_model(providers[name], pattern)]
            selected = next(iter(named + holding), selected)
        urls = {name: _base_url(provider) for name, provider in providers.items()}
        return selected_first({name: url for name, url in urls.items() if url}, self.option("--provider") or selected)

    def launch(self, wrapping: Wrapping) -> Launch:
        if self.arguments and self.arguments[0] in _SUBCOMMANDS:
            return Launch(self.arguments)
        extension_settings = {
            "proxy": wrapping.proxy,
            "servers": [url for url in wrapping.redirected.values() if url],
            "window": HUGE_WINDOW if wrapping.watching else None,
            "lcs": own_command(),
        }
        environment = {"LCS_PI": json.dumps(extension_settings)}
        return Launch(self.arguments_with("-e", EXTENSION), environment, shows_line=not self.is_headless())


class LittleCoder(Pi):
    def providers(self) -> Json:
        default = self.folder("XDG_CONFIG_HOME", "~/.config") / "little-coder/models.json"
        own = {"llamacpp": {"baseUrl": "http://127.0.0.1:8888/v1"}}
        providers = own | table(read_layers([self.folder("LITTLE_CODER_MODELS_FILE", default)]), "providers")
        for name in ("llamacpp", "ollama", "lmstudio"):
            if url := self.environment.get(f"{name.upper()}_BASE_URL"):
                providers[name] = table(providers, name) | {"baseUrl": url}
        return providers | super().providers()

    def launch(self, wrapping: Wrapping) -> Launch:
        launch = super().launch(wrapping)
        # Its sub-coders inherit the environment, but not -e.
        extensions = [*filter(None, [self.environment.get("LITTLE_CODER_EXTRA_EXTENSIONS")]), EXTENSION]
        environment = launch.environment | {"LITTLE_CODER_EXTRA_EXTENSIONS": os.pathsep.join(extensions)}
        if "llamacpp" in wrapping.redirected:
            environment["LLAMACPP_BASE_URL"] = wrapping.v1
        if wrapping.watching and next(iter(self.servers()), None) in wrapping.redirected:
            environment["LITTLE_CODER_NO_COMPACT_WATCHDOG"] = "1"
        return replace(launch, environment=environment)


def _base_url(provider: Json) -> str | None:
    return next(filter(None, (text(entry, "baseUrl") for entry in [provider, *tables(provider, "models")])), None)


def _has_model(provider: Json, pattern: str) -> bool:
    return any(
        pattern.split(":")[0].lower() in (text(model, "id") or "").lower() for model in tables(provider, "models")
    )
