"""cline, which gets a copy of the provider settings that the run needs, and so no other provider's key."""

from pathlib import Path

from .config import Json, merged, read_layers, table, text
from .recipe import Launch, Recipe, Servers, Wrapping, selected_first

_SETTINGS = "CLINE_PROVIDER_SETTINGS_PATH"
_SUBCOMMANDS = (
    *("auth", "config", "connect", "doctor", "h", "history", "hook", "hub"),
    *("kanban", "mcp", "plugin", "schedule", "skill", "update", "version"),
)
_DEFAULT_URLS = {"lmstudio": "http://localhost:1234/v1"}


class Cline(Recipe):
    headless_arguments = ("--json", "-y", "--yolo")
    what_to_check = "Check with `cline auth` that its provider is openai-compatible, with that server as its base URL."

    def _settings(self) -> Json:
        home = Path(self.option("--config") or self.folder("CLINE_DIR", "~/.cline"))
        data = Path(self.option("--data-dir") or self.folder("CLINE_DATA_DIR", home / "data"))
        return read_layers([self.folder(_SETTINGS, data / "settings/providers.json")])

    def _selected(self) -> str | None:
        return self.option("-P", "--provider") or text(self._settings(), "lastUsedProvider")

    def servers(self) -> Servers:
        providers = table(self._settings(), "providers")
        urls = {name: text(providers, name, "settings", "baseUrl") or _DEFAULT_URLS.get(name) for name in providers}
        return selected_first({name: url for name, url in urls.items() if url}, self._selected())

    def launch(self, wrapping: Wrapping) -> Launch:
        if self.arguments and self.arguments[0] in _SUBCOMMANDS:
            return Launch(self.arguments)
        to_lcs = {name: {"settings": {"baseUrl": wrapping.url_like(url)}} for name, url in wrapping.redirected.items()}
        providers = table(self._settings(), "providers")
        needed = {name: providers[name] for name in providers if name in to_lcs or name == self._selected()}
        path = wrapping.write("cline.json", self._settings() | {"providers": merged(needed, to_lcs)})
        # A session in its background hub would read the user's own file.
        environment = {_SETTINGS: path, "CLINE_SESSION_BACKEND_MODE": "local"}
        speaks_our_apis = self._selected() != "ollama"
        if wrapping.watching and self._selected() in wrapping.redirected and speaks_our_apis:
            return Launch(self.arguments_with("--compaction", "off", replacing=("--compaction",)), environment)
        return Launch(self.arguments, environment)
