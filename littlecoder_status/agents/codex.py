"""codex, which speaks only the Responses API, and so keeps its own compaction."""

import json
import tomllib

from .config import Json, merged, read_text, table, text
from .recipe import Launch, Recipe, Servers, Wrapping, selected_first

# These cannot be overridden by -c, only by a variable.
_BUILT_IN = {"ollama": "http://localhost:11434/v1", "lmstudio": "http://localhost:1234/v1"}
_BUILT_IN_URL = "CODEX_OSS_BASE_URL"


class Codex(Recipe):
    metered_only = True
    what_to_check = "Check that its model_provider has that server as its base_url."

    def servers(self) -> Servers:
        home = self.folder("CODEX_HOME", "~/.codex")
        files = [home / "config.toml", *(home / f"{name}.config.toml" for name in self.options("-p", "--profile"))]
        overrides = [
            _toml(pair) or _toml('{}="{}"'.format(*pair.partition("=")[::2])) for pair in self.options("-c", "--config")
        ]
        config = merged(*(_toml(read_text(file)) for file in files), *overrides)
        selected = text(config, "model_provider")
        if "--oss" in self.arguments:
            selected = self.option("--local-provider") or text(config, "oss_provider") or "ollama"
        if selected in _BUILT_IN:
            return {_BUILT_IN_URL: self.environment.get(_BUILT_IN_URL) or _BUILT_IN[selected]}
        urls = {name: text(provider, "base_url") for name, provider in table(config, "model_providers").items()}
        return selected_first({name: url for name, url in urls.items() if url}, selected)

    def launch(self, wrapping: Wrapping) -> Launch:
        if _BUILT_IN_URL in wrapping.redirected:
            return Launch(self.arguments, {_BUILT_IN_URL: wrapping.v1})
        # An inline table, since a dotted key cannot name a provider such as "llama.cpp".
        providers = ", ".join(f'{json.dumps(name)} = {{base_url = "{wrapping.v1}"}}' for name in wrapping.redirected)
        return Launch(self.arguments_with("-c", f"model_providers={{{providers}}}") if providers else self.arguments)


def _toml(source: str) -> Json:
    try:
        return tomllib.loads(source)
    except tomllib.TOMLDecodeError:
        return {}
