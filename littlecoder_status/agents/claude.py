"""Claude Code on a local server. The `env` of its settings overrides the environment, so lcs passes --settings."""

from ..claude_statusline.install import line_setting, settings_path
from ..claude_statusline.render import LINE_VARIABLE
from .config import Json, merged, parse_jsonc, read_layers, text
from .recipe import HUGE_WINDOW, Launch, Recipe, Servers, Wrapping

_URL = "ANTHROPIC_BASE_URL"


class ClaudeCode(Recipe):
    headless_arguments = ("-p", "--print")
    resume_arguments = ("-c", "--continue", "-r", "--resume")
    resume_the_latest = ("--continue",)
    what_to_check = f"Check that {_URL} names that server, or give lcs --upstream."

    def _given_settings(self) -> Json:
        given = self.option("--settings") or "{}"
        return parse_jsonc(given) if given.lstrip().startswith("{") else read_layers([given])

    def servers(self) -> Servers:
        saved = read_layers([settings_path(), ".claude/settings.json", ".claude/settings.local.json"])
        settings = merged(saved, self._given_settings())
        return {"anthropic": text(settings, "env", _URL) or self.environment.get(_URL)}

    def launch(self, wrapping: Wrapping) -> Launch:
        variables = {_URL: wrapping.proxy, LINE_VARIABLE: str(wrapping.scratch / "line.json")}
        if wrapping.watching:
            variables |= {"DISABLE_AUTO_COMPACT": "1", "DISABLE_COMPACT": "1"}
            variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(HUGE_WINDOW)
        line = line_setting() | {"refreshInterval": 1}
        path = wrapping.write("claude.json", merged(self._given_settings(), {"env": variables, "statusLine": line}))
        arguments = self.arguments_with("--settings", path, replacing=("--settings",))
        return Launch(arguments, variables, shows_line=not self.is_headless())
