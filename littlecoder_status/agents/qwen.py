"""qwen-code, whose system settings file overrides the user's."""

import os
import sys
from itertools import islice, takewhile
from pathlib import Path
from string import Template

from ..paths import expanded
from .config import Json, merged, read_env_files, read_layers, table, tables, text
from .recipe import HUGE_WINDOW, Launch, Recipe, Servers, Wrapping, selected_first

_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}
_SYSTEM, _DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_FLAG, _OPENAI, _ANTHROPIC = "--openai-base-url", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"
_LIFETIME = "QWEN_STREAM_MAX_LIFETIME_MS"


class QwenCode(Recipe):
    headless_arguments = ("-p", "--prompt")
    resume_arguments = ("-c", "--continue", "-r", "--resume")
    resume_the_latest = ("--continue",)
    lasting_options = ("-m", "--model", "--auth-type", _FLAG)
    what_to_check = "Check that it uses the openai or anthropic auth type, and that its base URL is that server."

    def _system_files(self) -> tuple[Path, Path]:
        system = self.folder(_SYSTEM, Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/qwen-code"), "settings.json"))
        return self.folder(_DEFAULTS, system.with_name("system-defaults.json")), system

    def _settings(self) -> Json:
        defaults, system = self._system_files()
        return read_layers([defaults, self._home() / "settings.json", ".qwen/settings.json", system])

    def _home(self) -> Path:
        """Return qwen-code's own folder, which a .env file of the user's may name too."""
        saved = read_env_files([expanded("~/.env"), expanded("~/.qwen/.env")])
        return self.folder("QWEN_HOME", saved.get("QWEN_HOME", "~/.qwen"))

    def _env_files(self) -> list[Path]:
        """Return the .env files that qwen-code reads, the strongest first: the nearest one, and the user's own."""
        folders = takewhile(lambda folder: folder != expanded("~"), [Path.cwd(), *Path.cwd().parents])
        candidates = (folder / name for folder in folders for name in (".qwen/.env", ".env"))
        nearest = islice(filter(os.path.exists, candidates), 1)
        return [*nearest, self._home() / ".env", expanded("~/.qwen/.env"), expanded("~/.env")]

    def _variables(self) -> dict[str, str]:
        layers = [table(self._settings(), "env"), read_env_files(reversed(self._env_files())), self.environment]
        return {name: str(value) for layer in layers for name, value in layer.items() if value}

    def _protocols(self) -> dict[str, str]:
        """Return the protocol of each provider that speaks an API that lcs knows."""
        settings = self._settings()
        protocols = {
            name: text(settings, "providerProtocol", name) or name for name in table(settings, "modelProviders")
        }
        return {name: protocol for name, protocol in protocols.items() if protocol.startswith(("openai", "anthropic"))}

    def _default_url_variable(self) -> str:
        """Return the variable that names the server of a model without an entry of its own."""
        auth_type = self.option("--auth-type") or text(self._settings(), "security", "auth", "selectedType")
        return _ANTHROPIC if auth_type == "anthropic" else _OPENAI

    def servers(self) -> Servers:
        settings, variables, default = self._settings(), self._variables(), self._default_url_variable()
        entries = [entry for name in self._protocols() for entry in tables(settings, "modelProviders", name)]
        model = self.option("-m", "--model") or text(settings, "model", "name") or variables.get("OPENAI_MODEL")
        selected = next((text(entry, "baseUrl") for entry in entries if entry.get("id") == model), None)
        urls = filter(None, (text(entry, "baseUrl") for entry in entries))
        servers: Servers = {url: Template(url).safe_substitute(variables) for url in urls}
        servers[default] = self.option(_FLAG) or variables.get(default) or text(settings, "security", "auth", "baseUrl")
        return selected_first(servers, selected or default)

    def launch(self, wrapping: Wrapping) -> Launch:
        defaults, system = self._system_files()
        window: Json = {"generationConfig": {"contextWindowSize": HUGE_WINDOW}} if wrapping.watching else {}
        overrides: Json = {"$version": 4}  # without a version, qwen-code rewrites the file
        environment, arguments = {_DEFAULTS: str(defaults)}, self.arguments
        if providers := self._providers(wrapping, window):
            overrides |= {"modelProviders": providers, "model": {"baseUrl": ""}}  # it warns of a URL that no entry has
        if (default := self._default_url_variable()) in wrapping.redirected:
            overrides = merged(overrides, {"model": window})
            environment[default] = wrapping.proxy if default == _ANTHROPIC else wrapping.v1
            arguments = self.arguments_with(replacing=(_FLAG,))
        if wrapping.watching and next(iter(self.servers())) in wrapping.redirected:
            never = {"toolResultsThresholdMinutes": -1, "toolResultsTotalCharsThreshold": -1}
            overrides["context"] = {"clearContextOnIdle": never}
            environment["QWEN_COMPACT_SCREENSHOT_TRIGGER"] = "0"
        # A summary and a reply in one stream may take longer than the 15 minutes that it allows.
        environment[_LIFETIME] = self._variables().get(_LIFETIME, "0")
        environment[_SYSTEM] = wrapping.write("qwen.json", merged(read_layers([system]), overrides))
        return Launch(arguments, environment)

    def _providers(self, wrapping: Wrapping, window: Json) -> Json:
        """Return all providers, with the redirected ones pointed at lcs. The result replaces the user's whole list."""
        providers = table(self._settings(), "modelProviders")
        for name, protocol in self._protocols().items():
            redirect = window | {"baseUrl": wrapping.proxy if protocol == "anthropic" else wrapping.v1}
            providers[name] = [
                merged(entry, redirect) if text(entry, "baseUrl") in wrapping.redirected else entry
                for entry in tables(providers, name)
            ]
        return providers
