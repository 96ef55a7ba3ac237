"""Third-party agents on stock settings, each in a throwaway home with telemetry and update checks off."""

import json
import os
import shutil

from . import install

QWEN_CALLS_NOBODY = {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}
CODEX_CALLS_NOBODY = """check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
"""


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")


def throwaway(home, program):
    """An environment in which a third-party agent has a home of its own, and calls nobody."""
    home.mkdir(exist_ok=True)
    # PYTHONPATH may say which checkout of lcs is under test.
    kept = {name: value for name, value in os.environ.items() if name.startswith(("LITTLE_CODER_", "PYTHONPATH"))}
    return kept | {"HOME": str(home), "PATH": install.search_path(program), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}


def pi_environment(home, url, window, api="openai-completions", other=None, limit=4096, version="pi", **settings):
    model = {"id": "tiny", "reasoning": True, "input": ["text", "image"], "contextWindow": window, "maxTokens": limit}
    provider = {
        "baseUrl": url if api == "anthropic-messages" else f"{url}/v1",
        "api": api,
        "apiKey": "none",
        "models": [model],
    }
    provider["compat"] = {"supportsDeveloperRole": False} if api != "anthropic-messages" else {}
    others = {"other": provider | {"baseUrl": f"{other}/v1", "models": [model | {"id": "remote"}]}} if other else {}
    write_json(home / ".pi/agent/models.json", {"providers": others | {"local": provider}})
    write_json(home / ".pi/agent/settings.json", {"defaultProvider": "local", "defaultModel": "tiny", **settings})
    return throwaway(home, version) | {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}


def little_coder_environment(home, url, window):
    if not shutil.which("little-coder"):
        raise install.NotPackaged("little-coder is not on PATH. Install it from github.com/itayinbarr/little-coder.")
    (home / ".pi/agent").mkdir(parents=True)
    quiet = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "LITTLE_CODER_NO_UPDATE_CHECK": "1"}
    return throwaway(home, "pi") | quiet | {"LLAMACPP_BASE_URL": f"{url}/v1", "LLAMACPP_API_KEY": "x"}


def opencode_environment(home, url, window, package="@ai-sdk/openai-compatible", mcp=None):
    """`mcp` has the command of each MCP server, by its name."""
    models = {"tiny": {"limit": {"context": window, "output": 4096}}}
    provider = {"npm": package, "options": {"baseURL": f"{url}/v1", "apiKey": "none"}, "models": models}
    folder = home / ".config/opencode"
    config = {"$schema": "https://opencode.ai/config.json", "model": "local/tiny", "provider": {"local": provider}}
    if mcp:
        # On a busy machine a server may start too slowly for the default timeout, and its tools would be left out.
        config["mcp"] = {name: {"type": "local", "command": run, "timeout": 120_000} for name, run in mcp.items()}
    write_json(folder / "opencode.json", config)
    # These two keep it from installing its plugin package.
    write_json(folder / "package-lock.json", {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
    (folder / "node_modules").mkdir(exist_ok=True)
    off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
    return throwaway(home, "opencode") | {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"OPENCODE_PURE": "1"}


def qwen_environment(home, url, window):
    entry = {"id": "tiny", "envKey": "KEY", "baseUrl": f"{url}/v1", "generationConfig": {"contextWindowSize": window}}
    settings = {"$version": 4} | QWEN_CALLS_NOBODY
    settings |= {"security": {"auth": {"selectedType": "openai"}}, "model": {"name": "tiny"}}
    write_json(home / ".qwen/settings.json", settings | {"modelProviders": {"openai": [entry]}})
    return throwaway(home, "qwen") | {"KEY": "none", "QWEN_USAGE_STATISTICS_ENABLED": "0"}


def aider_environment(home, url, window):
    home.mkdir()
    lines = ["model: openai/tiny", f"openai-api-base: {url}/v1", "openai-api-key: none", "git: false"]
    lines += [f"{name}: false" for name in ("analytics", "check-update", "show-release-notes", "show-model-warnings")]
    (home / ".aider.conf.yml").write_text("\n".join(lines))
    return throwaway(home, "aider") | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def codex_environment(home, url, window):
    (home / ".codex").mkdir(parents=True)
    lines = ['model = "tiny"', 'model_provider = "llama.cpp"', *CODEX_CALLS_NOBODY.splitlines()]
    lines += ['[model_providers."llama.cpp"]', 'name = "local"', f'base_url = "{url}/v1"']
    (home / ".codex/config.toml").write_text("\n".join(lines))
    return throwaway(home, "codex")


def cline_environment(home, url, window):
    settings = {"provider": "openai-compatible", "apiKey": "none", "model": "tiny", "baseUrl": f"{url}/v1"}
    provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
    saved = {"version": 1, "lastUsedProvider": "openai-compatible", "providers": {"openai-compatible": provider}}
    write_json(home / ".cline/data/settings/providers.json", saved)
    return throwaway(home, "cline") | {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1"}


def mini_environment(home, url, window):
    (home / ".config/mini-swe-agent").mkdir(parents=True)
    lines = ["MSWEA_CONFIGURED=true", "MSWEA_MODEL_NAME=openai/tiny", "MSWEA_COST_TRACKING=ignore_errors"]
    lines += [f"OPENAI_API_BASE={url}/v1", "OPENAI_API_KEY=none"]
    (home / ".config/mini-swe-agent/.env").write_text("\n".join(lines))
    return throwaway(home, "mini") | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
