"""codex, whose settings are overridden with -c."""

import json
import tomllib

from .config import Json, merged, read_text, text
from .recipe import HUGE_WINDOW, Launch, Recipe, Servers, Wrapping

# The URLs of built-in providers can be overridden only by a variable, not by -c.
_BUILT_IN = {"ollama": "http://localhost:11434/v1", "lmstudio": "http://localhost:1234/v1"}
_BUILT_IN_URL = "CODEX_OSS_BASE_URL"


class Codex(Recipe):
    headless_arguments = ("exec", "e", "review")
    resume_arguments = ("resume", "fork")
    resume_the_latest = ("resume", "--last", "--include-non-interactive")
    lasting_options = ("-m", "--model", "-p", "--profile", "-c", "--config", "--local-provider")
    what_to_check = "Check that its model_provider has that server as its base_url."

    def _config(self) -> Json:
        home = self.folder("CODEX_HOME", "~/.codex")
        files = [home / "config.toml", *(home / f"{name}.config.toml" for name in self.options("-p", "--profile"))]
        overrides = map(_parse_override, self.options("-c", "--config"))
        return merged(*(_parse_toml(read_text(file)) for file in files), *overrides)

    def _selected(self) -> str | None:
        if "--oss" in self.arguments:
            return self.option("--local-provider") or text(self._config(), "oss_provider") or "ollama"
        return text(self._config(), "model_provider")

    def arguments_to_resume(self, session: str) -> list[str]:
        return [*super().arguments_to_resume(session), *(["--oss"] if self._has_any(("--oss",)) else [])]

    def servers(self) -> Servers:
        """Return only the selected provider, since codex cannot change it during a run."""
        selected = self._selected() or ""
        if selected in _BUILT_IN:
            return {_BUILT_IN_URL: self.environment.get(_BUILT_IN_URL) or _BUILT_IN[selected]}
        url = text(self._config(), "model_providers", selected, "base_url")
        return {selected: url} if url else {}

    def launch(self, wrapping: Wrapping) -> Launch:
        added = []
        if wrapping.watching:
            added += ["-c", f"model_context_window={HUGE_WINDOW}"]
            added += ["-c", f"model_auto_compact_token_limit={HUGE_WINDOW}"]
        if _BUILT_IN_URL in wrapping.redirected:
            return Launch(self.arguments_with(*added), {_BUILT_IN_URL: wrapping.v1})
        # An inline table, since a dotted key cannot name a provider such as "llama.cpp".
        provider = f'{json.dumps(self._selected())} = {{base_url = "{wrapping.v1}"}}'
        return Launch(self.arguments_with(*added, "-c", f"model_providers={{{provider}}}"))


def _parse_override(pair: str) -> Json:
    """Parse one `-c key=value`. As in codex, a value that is not TOML is a string."""
    key, _, value = pair.partition("=")
    return _parse_toml(pair) or _parse_toml(f"{key}={json.dumps(value)}")


def _parse_toml(source: str) -> Json:
    try:
        return tomllib.loads(source)
    except tomllib.TOMLDecodeError:
        return {}
