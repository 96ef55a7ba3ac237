"""mini-swe-agent, which has no compaction of its own."""

from pathlib import Path

import platformdirs

from .config import read_env_files, read_yaml, text
from .recipe import Launch, Recipe, Servers, Wrapping

_KEY = "model.model_kwargs.api_base"
_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "HOSTED_VLLM_API_BASE", "LM_STUDIO_API_BASE")


class MiniSweAgent(Recipe):
    headless_arguments = ("--exit-immediately",)
    what_to_check = f"Check that its model is named openai/…, and that {_KEY} or OPENAI_API_BASE is that server."

    def _variables(self) -> dict[str, str]:
        home = self.folder("MSWEA_GLOBAL_CONFIG_DIR", platformdirs.user_config_path("mini-swe-agent"))
        return {**read_env_files([home / ".env"]), **self.environment}

    def _default_config(self) -> str:
        return self._variables().get("MSWEA_MINI_CONFIG_PATH") or "mini.yaml"

    def servers(self) -> Servers:
        variables = self._variables()
        for given in reversed(self.options("-c", "--config") or [self._default_config()]):
            if url := _api_base(given, Path(variables.get("MSWEA_CONFIG_DIR", "."))):
                return {_KEY: url}
        return {name: variables[name] for name in _VARIABLES if variables.get(name)} or {_VARIABLES[0]: None}

    def launch(self, wrapping: Wrapping) -> Launch:
        if _KEY not in wrapping.redirected:
            return Launch(self.arguments, {name: wrapping.url_like(url) for name, url in wrapping.redirected.items()})
        default = [] if self.options("-c", "--config") else ["-c", self._default_config()]  # any -c replaces it
        return Launch(self.arguments_with(*default, "-c", f"{_KEY}={wrapping.url_like(wrapping.redirected[_KEY])}"))


def _api_base(given: str, folder: Path) -> str | None:
    """Return the base URL that one -c argument sets. The argument is a `key=value` or a file's name."""
    key, equals, value = given.partition("=")
    if equals:
        return value.strip('"') if key == _KEY else None
    name = f"{given.removesuffix('.yaml')}.yaml"
    return text(read_yaml(name) or read_yaml(folder / name), *_KEY.split("."))
