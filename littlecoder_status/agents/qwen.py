"""qwen-code, whose system settings file beats the user's."""

import sys
from pathlib import Path
from string import Template

from .config import Json, merged, read_env_files, read_layers, table, tables, text
from .recipe import HUGE_WINDOW, Launch, Recipe, Servers, Wrapping, selected_first

_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}
_SYSTEM, _DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_FLAG, _PLAIN = "--openai-base-url", "OPENAI_BASE_URL"


class QwenCode(Recipe):
    what_to_check = "Check that it uses the openai auth type, and that its base URL is that server."

    def _system_files(self) -> tuple[Path, Path]:
        system = self.folder(_SYSTEM, Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/qwen-code"), "settings.json"))
        return self.folder(_DEFAULTS, system.with_name("system-defaults.json")), system

    def _settings(self) -> Json:
        defaults, system = self._system_files()
        return read_layers(
            [defaults, self.folder("QWEN_HOME", "~/.qwen") / "settings.json", ".qwen/settings.json", system]
        )

    def servers(self) -> Servers:
        settings = self._settings()
        files = [
            folder / name
            for folder in [Path.cwd(), *Path.cwd().parents, Path.home()]
            for name in (".qwen/.env", ".env")
        ]
        layers = [table(settings, "env"), read_env_files(reversed(files))]
        variables = {
            name: str(value) for layer in [*layers, self.environment] for name, value in layer.items() if value
        }

        entries = tables(settings, "modelProviders", "openai")
        model = self.option("-m", "--model") or text(settings, "model", "name") or variables.get("OPENAI_MODEL")
        selected = next((text(entry, "baseUrl") for entry in entries if entry.get("id") == model), None)
        urls = filter(None, (text(entry, "baseUrl") for entry in entries))
        servers: Servers = {url: Template(url).safe_substitute(variables) for url in urls}
        plain = self.option(_FLAG) or variables.get(_PLAIN) or text(settings, "security", "auth", "baseUrl")
        return selected_first(servers | {_PLAIN: plain}, selected or _PLAIN)

    def launch(self, wrapping: Wrapping) -> Launch:
        defaults, system = self._system_files()
        window: Json = {"generationConfig": {"contextWindowSize": HUGE_WINDOW}} if wrapping.watching else {}
        entries = [
            merged(entry, window, {"baseUrl": wrapping.v1}) if text(entry, "baseUrl") in wrapping.redirected else entry
            for entry in tables(self._settings(), "modelProviders", "openai")
        ]
        # Without a version it rewrites the file; with a remembered base URL that no entry has, it warns.
        ours: Json = {"$version": 4} | (
            {"modelProviders": {"openai": entries}, "model": {"baseUrl": ""}} if entries else {}
        )
        environment, arguments = {_DEFAULTS: str(defaults)}, self.arguments
        if _PLAIN in wrapping.redirected:
            ours = merged(ours, {"model": window})
            environment[_PLAIN], arguments = wrapping.v1, self.arguments_with(replacing=(_FLAG,))
        if wrapping.watching:
            never = {"toolResultsThresholdMinutes": -1, "toolResultsTotalCharsThreshold": -1}
            ours["context"] = {"clearContextOnIdle": never}
        environment[_SYSTEM] = wrapping.write("qwen.json", merged(read_layers([system]), ours))
        return Launch(arguments, environment)
