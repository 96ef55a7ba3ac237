"""aider, which keeps its own summariser."""

from pathlib import Path

from .config import project_folders, read_env_files, read_yaml, text
from .recipe import Launch, Recipe, Servers, Wrapping


class Aider(Recipe):
    metered_only = one_conversation = True
    what_to_check = "Check that its model is named openai/…, and give lcs --upstream if aider has no openai-api-base."

    def servers(self) -> Servers:
        folders = [Path.home(), project_folders()[0], Path.cwd()]
        # Its .env files beat the environment.
        variables = {**self.environment, **read_env_files(folder / ".env" for folder in folders)}
        files = [self.option("-c", "--config") or folder / ".aider.conf.yml" for folder in folders]
        configured = [text(read_yaml(file), "openai-api-base") for file in files]
        by_rank = [
            variables.get("OPENAI_BASE_URL"),
            self.option("--openai-api-base"),
            variables.get("AIDER_OPENAI_API_BASE"),
            *reversed(configured),
            variables.get("OPENAI_API_BASE"),
        ]
        return {"openai": next(filter(None, by_rank), None)}

    def launch(self, wrapping: Wrapping) -> Launch:
        pointed = ["--openai-api-base", wrapping.v1, "--set-env", f"OPENAI_BASE_URL={wrapping.v1}"]
        return Launch(self.arguments_with(*pointed) if wrapping.redirected else self.arguments)
