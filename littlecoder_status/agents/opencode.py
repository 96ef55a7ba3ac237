"""opencode, which merges OPENCODE_CONFIG_CONTENT over the user's own configuration."""

import json
import re

from .config import Json, merged, parse_jsonc, project_folders, read_layers, table, tables, text
from .recipe import Launch, Recipe, Servers, Wrapping, selected_first

_INLINE = "OPENCODE_CONFIG_CONTENT"


class OpenCode(Recipe):
    what_to_check = "Check that the selected model's provider has that server as its options.baseURL."

    def _inline(self) -> Json:
        return parse_jsonc(self.environment.get(_INLINE, ""))

    def servers(self) -> Servers:
        own, projects = self.folder("XDG_CONFIG_HOME", "~/.config") / "opencode", project_folders()
        later = [
            *projects,
            *(folder / ".opencode" for folder in projects),
            self.folder("OPENCODE_CONFIG_DIR", "~/.opencode"),
        ]
        names = ("opencode.json", "opencode.jsonc")
        files = [own / "config.json", *(own / name for name in names), self.folder("OPENCODE_CONFIG", "")]
        config = merged(read_layers([*files, *(folder / name for folder in later for name in names)]), self._inline())

        recent = read_layers([self.folder("XDG_STATE_HOME", "~/.local/state") / "opencode/model.json"])
        last_used = next((text(model, "providerID") for model in tables(recent, "recent")), None)
        model = self.option("-m", "--model") or text(config, "model") or last_used or ""
        urls = {name: text(provider, "options", "baseURL") for name, provider in table(config, "provider").items()}
        return selected_first({name: self._expand(url) for name, url in urls.items() if url}, model.split("/")[0])

    def _expand(self, value: str) -> str:
        return re.sub(r"\{env:([^}]+)\}", lambda found: self.environment.get(found[1], ""), value)

    def launch(self, wrapping: Wrapping) -> Launch:
        ours: Json = {"provider": {name: {"options": {"baseURL": wrapping.v1}} for name in wrapping.redirected}}
        if wrapping.watching:
            ours["compaction"] = {"auto": False, "prune": False}
        return Launch(self.arguments, {_INLINE: json.dumps(merged(self._inline(), ours))})
