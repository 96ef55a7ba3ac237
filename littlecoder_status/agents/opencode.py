"""opencode, which merges OPENCODE_CONFIG_CONTENT over the user's own configuration."""

import json
import re
import sys
from pathlib import Path

from ..paths import expanded
from .config import Json, merged, parse_jsonc, project_folders, read_layers, table, tables, text
from .recipe import HUGE_WINDOW, Launch, Recipe, Servers, Wrapping, selected_first

_INLINE = "OPENCODE_CONFIG_CONTENT"
_FILE_NAMES = ("opencode.json", "opencode.jsonc")
_USUAL_OUTPUT_LIMIT = 32_000
_PACKAGES_THAT_WE_COMPACT = (None, "@ai-sdk/openai-compatible", "@ai-sdk/openai", "@ai-sdk/anthropic")


class OpenCode(Recipe):
    headless_arguments = ("run",)
    resume_arguments = ("-c", "--continue", "-s", "--session")
    resume_the_latest = ("--continue",)
    lasting_options = ("-m", "--model")
    what_to_check = "Check that the selected model's provider has that server as its options.baseURL."

    def _inline(self) -> Json:
        return parse_jsonc(self.environment.get(_INLINE, ""))

    def _config(self) -> Json:
        own = self.folder("XDG_CONFIG_HOME", "~/.config") / "opencode"
        skips_the_project = self.environment.get("OPENCODE_DISABLE_PROJECT_CONFIG", "").lower() in ("1", "true")
        projects = [] if skips_the_project else project_folders()
        later = [
            *projects,
            *(folder / ".opencode" for folder in reversed(projects)),
            expanded("~/.opencode"),
            self.folder("OPENCODE_CONFIG_DIR", "~/.opencode"),
        ]
        files = [own / "config.json", *(own / name for name in _FILE_NAMES), self.folder("OPENCODE_CONFIG", "")]
        files += [folder / name for folder in later for name in _FILE_NAMES]
        return merged(read_layers(files), self._inline(), read_layers(self._managed_files()))

    def _managed_files(self) -> list[Path]:
        """Return an administrator's files, which override even what lcs passes."""
        by_platform = {
            "darwin": Path("/Library/Application Support/opencode"),
            "win32": self.folder("ProgramData", "C:/ProgramData") / "opencode",
        }
        folder = self.folder("OPENCODE_TEST_MANAGED_CONFIG_DIR", by_platform.get(sys.platform, "/etc/opencode"))
        return [folder / name for name in _FILE_NAMES]

    def fixed_servers(self) -> dict[str, Path]:
        return {
            name: file
            for file in self._managed_files()
            for name, provider in table(read_layers([file]), "provider").items()
            if text(provider, "options", "baseURL")
        }

    def _selected(self) -> str:
        """Return the provider of the model that opencode starts with, as far as its files show."""
        recent = read_layers([self.folder("XDG_STATE_HOME", "~/.local/state") / "opencode/model.json"])
        last_used = next((text(model, "providerID") for model in tables(recent, "recent")), None)
        model = self.option("-m", "--model") or text(self._config(), "model") or last_used or ""
        return model.split("/")[0]

    def servers(self) -> Servers:
        urls = {
            name: text(provider, "options", "baseURL") for name, provider in table(self._config(), "provider").items()
        }
        return selected_first({name: self._expand(url) for name, url in urls.items() if url}, self._selected())

    def _expand(self, value: str) -> str:
        return re.sub(r"\{env:([^}]+)\}", lambda found: self.environment.get(found[1], ""), value)

    def launch(self, wrapping: Wrapping) -> Launch:
        providers = table(self._config(), "provider")
        overrides: Json = {"provider": {name: {"options": {"baseURL": wrapping.v1}} for name in wrapping.redirected}}
        watched = [name for name in wrapping.redirected if text(providers, name, "npm") in _PACKAGES_THAT_WE_COMPACT]
        if wrapping.watching:
            for name in watched:
                overrides["provider"][name]["models"] = _with_huge_window(table(providers, name, "models"))
            # These switches apply to every model, so they are left alone if the user could pick an unwatched provider.
            logins = read_layers([self.folder("XDG_DATA_HOME", "~/.local/share") / "opencode/auth.json"])
            if {*providers, *logins, self._selected()} <= {*watched, ""}:
                overrides["compaction"] = {"auto": False, "prune": False}
        return Launch(self.arguments, {_INLINE: json.dumps(merged(self._inline(), overrides))})


def _with_huge_window(models: Json) -> Json:
    huge = {"context": HUGE_WINDOW, "input": HUGE_WINDOW}
    return {
        name: {"limit": {"output": _USUAL_OUTPUT_LIMIT} | table(model, "limit") | huge}
        for name, model in models.items()
    }
