"""aider, which keeps its own summariser, and is told the real window so that it works."""

from pathlib import Path

from .config import Json, merged, project_folders, read_env_files, read_layers, read_yaml, text
from .recipe import Launch, Recipe, Servers, Wrapping

_METADATA = "--model-metadata-file"


class Aider(Recipe):
    metered_only = True
    headless_arguments = ("-m", "--message", "--msg", "-f", "--message-file")
    what_to_check = "Check that its model is named openai/…, and give lcs --upstream if aider has no openai-api-base."

    def _folders(self) -> list[Path]:
        return [Path.home(), project_folders()[0], Path.cwd()]

    def _variables(self) -> dict[str, str]:
        """Return the variables that aider sees. Its .env files override the environment."""
        return {**self.environment, **read_env_files(folder / ".env" for folder in self._folders())}

    def _setting(self, flag: str) -> str | None:
        """Return a setting from the command line, else from a variable, else from aider's files."""
        name = flag.removeprefix("--")
        files = [self.option("-c", "--config") or folder / ".aider.conf.yml" for folder in self._folders()]
        variable = self._variables().get(f"AIDER_{name.upper().replace('-', '_')}")
        return self.option(flag) or variable or text(merged(*map(read_yaml, files)), name)

    def servers(self) -> Servers:
        variables = self._variables()
        by_precedence = [
            variables.get("OPENAI_BASE_URL"),
            self._setting("--openai-api-base"),
            variables.get("OPENAI_API_BASE"),
        ]
        return {"openai": next(filter(None, by_precedence), None)}

    def model(self) -> str | None:
        name = self._setting("--model") or ""
        return name.removeprefix("openai/") if name.startswith("openai/") else None

    def launch(self, wrapping: Wrapping) -> Launch:
        added = ["--openai-api-base", wrapping.v1, "--set-env", f"OPENAI_BASE_URL={wrapping.v1}"]
        if not (wrapping.window and self.model()):
            return Launch(self.arguments_with(*added))
        path = wrapping.write("aider.json", self._metadata_with(wrapping.window))
        return Launch(self.arguments_with(*added, _METADATA, path, replacing=(_METADATA,)))

    def _metadata_with(self, window: int) -> Json:
        files = [folder / ".aider.model.metadata.json" for folder in self._folders()]
        own = read_layers([*files, self._setting(_METADATA) or ""])
        name = f"openai/{self.model()}"
        return merged({name: {"litellm_provider": "openai", "mode": "chat"}}, own, {name: {"max_input_tokens": window}})
