"""Third-party agents on stock settings, each in a throwaway home with telemetry and update checks off."""

import json
import os

from . import install


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")


def throwaway(home, program):
    """An environment in which a third-party agent has a home of its own, and calls nobody."""
    home.mkdir(exist_ok=True)
    kept = {name: value for name, value in os.environ.items() if name.startswith("LITTLE_CODER_")}
    return kept | {"HOME": str(home), "PATH": install.search_path(program), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}


def pi_environment(home, url, window, api="openai-completions", other=None, limit=4096, **settings):
    model = {"id": "tiny", "reasoning": True, "contextWindow": window, "maxTokens": limit}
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
    return throwaway(home, "pi") | {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}


def opencode_environment(home, url, window):
    models = {"tiny": {"limit": {"context": window, "output": 4096}}}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": models}
    folder = home / ".config/opencode"
    config = {"$schema": "https://opencode.ai/config.json", "model": "local/tiny", "provider": {"local": provider}}
    write_json(folder / "opencode.json", config)
    # These two keep it from installing its plugin package.
    write_json(folder / "package-lock.json", {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
    (folder / "node_modules").mkdir(exist_ok=True)
    off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
    return throwaway(home, "opencode") | {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"OPENCODE_PURE": "1"}


def qwen_environment(home, url, window):
    entry = {"id": "tiny", "envKey": "KEY", "baseUrl": f"{url}/v1", "generationConfig": {"contextWindowSize": window}}
    settings = {"$version": 4, "general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}
    settings |= {"security": {"auth": {"selectedType": "openai"}}, "model": {"name": "tiny"}}
    write_json(home / ".qwen/settings.json", settings | {"modelProviders": {"openai": [entry]}})
    return throwaway(home, "qwen") | {"KEY": "none", "QWEN_USAGE_STATISTICS_ENABLED": "0"}


def aider_environment(home, url, window):
    known = {"max_input_tokens": window, "litellm_provider": "openai", "mode": "chat"}
    write_json(home / ".aider.model.metadata.json", {"openai/tiny": known})
    lines = ["model: openai/tiny", f"openai-api-base: {url}/v1", "openai-api-key: none", "git: false"]
    lines += [f"{name}: false" for name in ("analytics", "check-update", "show-release-notes", "show-model-warnings")]
    (home / ".aider.conf.yml").write_text("\n".join(lines))
    return throwaway(home, "aider") | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def codex_environment(home, url):
    (home / ".codex").mkdir(parents=True)
    lines = ['model = "tiny"', 'model_provider = "llama.cpp"', "check_for_update_on_startup = false"]
    lines += ["analytics.enabled = false", "feedback.enabled = false", "features.plugins = false"]
    lines += ['[model_providers."llama.cpp"]', 'name = "local"', f'base_url = "{url}/v1"']
    (home / ".codex/config.toml").write_text("\n".join(lines))
    return throwaway(home, "codex")
