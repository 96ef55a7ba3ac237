"""Each recipe, through `lcs run`, on a command of the agent's name that reports what it was given."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from lab.homes import write_json
from lab.llama import free_port
from lab.marks import windows_lacks
from lab.product import LCS, lcs, status
from lab.programs import home_variables, least_environment, write_program
from lab.scripted import Scripted
from lab.stand_in import StandIn
from littlecoder_status.agents import routing
from littlecoder_status.conversation.background import warm_start

REPORTER = """
import json, os, pathlib, sys
files = {str(path): path.read_text("utf-8") for path in pathlib.Path(os.environ.get("LCS_RUN", "none")).glob("*.json")}
modes = {os.path.basename(path): os.stat(path).st_mode & 0o777 for path in files}
print(json.dumps(dict(arguments=sys.argv[1:], environment=dict(os.environ), files=files, modes=modes)))
"""
DO_NOTHING = [sys.executable, "-c", ""]
HOSTED = "https://hosted.example/v1"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/project/.git").mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def wrap(home, server, capfd, monkeypatch):
    """In this process, for speed. tests/cli/test_run.py has `lcs run` as a process."""
    monkeypatch.chdir(home / "project")
    monkeypatch.setattr(sys, "argv", [LCS])

    def run(name, *arguments, flags=(), says=None, **variables):
        program = write_program(home.parent / name, REPORTER)
        before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
        environment = least_environment() | home_variables(home) | variables
        environment["LITTLE_CODER_STATE_DIR"] = os.environ["LITTLE_CODER_STATE_DIR"]
        with patch.dict(os.environ, environment, clear=True):
            done = lcs("run", *flags, "--", program, *arguments)
        assert (says or f"No request came through lcs to {server.url}. Check") in done.stderr
        assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before
        given = SimpleNamespace(**json.loads(capfd.readouterr().out))
        assert not Path(given.environment.get("LCS_RUN", "none")).exists()
        return given

    return run


@pytest.fixture
def is_proxy(server):
    return lambda url: url.startswith("http://127.0.0.1:") and not url.startswith(server.url)


def test_any_command_gets_both_variables(wrap, server, is_proxy):
    given = wrap("mine", "--flag", "--", "x", OPENAI_BASE_URL=f"{server.url}/v1/")
    assert given.arguments == ["--flag", "--", "x"]
    assert is_proxy(given.environment["OPENAI_BASE_URL"])
    assert given.environment["LLAMACPP_BASE_URL"] == given.environment["OPENAI_BASE_URL"]


@pytest.mark.parametrize("choice", [["--model", "b/two"], ["--model=two:high"], ["--provider", "b", "--model", "t"]])
def test_pi_is_wrapped_at_the_server_of_the_chosen_model(wrap, home, server, choice):
    providers = {"a": {"baseUrl": "http://127.0.0.1:1/v1"}, "b": {"baseUrl": server.url, "models": [{"id": "two"}]}}
    write_json(home / ".pi/agent/models.json", {"providers": providers})
    write_json(home / ".pi/agent/settings.json", {"defaultProvider": "a"})
    given = wrap("pi", *choice, "--", "-hello")
    told = json.loads(given.environment["LCS_PI"])
    assert told["servers"] == [server.url]
    assert told["window"] == 100_000_000
    assert given.arguments[-4] == "-e"
    assert given.arguments[-2:] == ["--", "-hello"]


def test_pis_subcommands_get_no_extension(wrap, home, server):
    write_json(home / ".pi/agent/models.json", {"providers": {"a": {"baseUrl": server.url}}})
    assert wrap("pi", "list", flags=["--upstream", server.url]).arguments == ["list"]


def test_pi_with_a_stored_login_and_our_watchdog_off(wrap, home, server):
    write_json(home / ".pi/agent/auth.json", {"llama.cpp": {"type": "api_key", "env": {"LLAMA_BASE_URL": server.url}}})
    told = json.loads(wrap("pi", LITTLE_CODER_NO_COMPACT_WATCHDOG="1").environment["LCS_PI"])
    assert told["servers"] == [server.url]
    assert told["window"] is None


def test_little_coder_loses_its_own_watchdog_and_its_sub_coders_get_the_extension(wrap, server, is_proxy):
    given = wrap("little-coder", flags=["--upstream", server.url], LITTLE_CODER_EXTRA_EXTENSIONS="mine.ts")
    assert is_proxy(given.environment["LLAMACPP_BASE_URL"])
    assert given.environment["LITTLE_CODER_NO_COMPACT_WATCHDOG"] == "1"
    assert given.environment["LITTLE_CODER_EXTRA_EXTENSIONS"] == f"mine.ts{os.pathsep}{given.arguments[1]}"


def test_opencode_has_only_its_local_provider_redirected(wrap, home, server, is_proxy):
    saved = f"""\ufeff{{ // mine\r\n "model": "cloud/big",
        "provider": {{ "cloud": {{"options": {{"baseURL": "{HOSTED}"}}}},
        /* here */ "my llama": {{"options": {{"baseURL": "{{env:URL}}/v1",}},}}, }} }}"""
    (home / "project/opencode.jsonc").write_text(saved, encoding="utf-8")
    inline = '{"theme": "dark"}'
    given = wrap("opencode", URL=server.url, OPENCODE_CONFIG_CONTENT=inline)
    config = json.loads(given.environment["OPENCODE_CONFIG_CONTENT"])
    assert list(config["provider"]) == ["my llama"]
    assert config["theme"] == "dark"
    assert is_proxy(config["provider"]["my llama"]["options"]["baseURL"])
    assert "compaction" not in config


@pytest.mark.parametrize(("package", "is_ours"), [("@ai-sdk/openai", True), ("ollama-ai-provider", False)])
def test_opencodes_compaction_goes_only_where_ours_runs(wrap, home, server, package, is_ours):
    local = {
        "npm": package,
        "options": {"baseURL": server.url},
        "models": {"m": {"limit": {"context": 9, "output": 5}}},
    }
    write_json(home / "project/opencode.json", {"model": "local/m", "provider": {"local": local}})
    config = json.loads(wrap("opencode").environment["OPENCODE_CONFIG_CONTENT"])
    assert ("compaction" in config) == is_ours
    assert ('"context": 100000000, "input"' in json.dumps(config, sort_keys=True)) == is_ours


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", ["opencode", "mine", "aider"])
def test_a_hosted_provider_is_left_alone(wrap, home, server, name, named):
    write_json(home / "project/opencode.json", {"provider": {"cloud": {"options": {"baseURL": HOSTED}}}})
    given = wrap(name, flags=["--upstream", server.url] if named else [], says="left alone", OPENAI_BASE_URL=HOSTED)
    assert given.arguments == []
    assert "127.0.0.1" not in str(given.environment)


def test_the_port_can_be_chosen(wrap, server):
    port = free_port()
    given = wrap("mine", flags=["--port", str(port)], says=f"Using {server.url}", OPENAI_BASE_URL=server.url)
    assert given.environment["OPENAI_BASE_URL"] == f"http://127.0.0.1:{port}/v1"
    taken = lcs("run", "--port", server.server_port, "--upstream", server.url, "--", *DO_NOTHING, expect=1)
    assert "is in use" in taken.stderr


def test_the_first_usual_port_with_a_model_server_is_taken(keep, server, monkeypatch):
    other_program, later = keep(Scripted(StandIn(1))), keep(Scripted(StandIn(1)))
    server.routes["/v1/models"] = later.routes["/v1/models"] = {"data": []}
    ports = [free_port(), other_program.server_port, server.server_port, later.server_port]
    monkeypatch.setattr(routing, "USUAL_PORTS", ports)
    assert f"Using {server.url}, where" in lcs("run", "--", *DO_NOTHING).stderr
    del ports[2:]
    assert "No model server answers" in lcs("run", "--", *DO_NOTHING, expect=1).stderr


def test_qwen_has_custom_and_anthropic_providers_redirected(wrap, home, server):
    providers = {name: [{"id": name, "baseUrl": server.url}] for name in ("mine", "anthropic", "gemini")}
    settings = {"modelProviders": providers, "providerProtocol": {"mine": "openai"}, "model": {"name": "mine"}}
    write_json(home / ".qwen/settings.json", settings)
    given = wrap("qwen")
    ours = json.loads(given.files[given.environment["QWEN_CODE_SYSTEM_SETTINGS_PATH"]])["modelProviders"]
    assert ours["mine"][0]["baseUrl"] == ours["anthropic"][0]["baseUrl"] + "/v1" != f"{server.url}/v1"
    assert ours["gemini"] == providers["gemini"]
    assert given.environment["QWEN_COMPACT_SCREENSHOT_TRIGGER"] == "0"
    assert given.environment["QWEN_STREAM_MAX_LIFETIME_MS"] == "0"


@pytest.mark.parametrize("selected", ["local", "cloud"])
def test_cline_gets_a_copy_of_its_providers(wrap, home, server, is_proxy, selected):
    providers = {"cloud": {"settings": {"baseUrl": HOSTED}}, "local": {"settings": {"baseUrl": f"{server.url}/v1"}}}
    write_json(home / ".cline/data/settings/providers.json", {"lastUsedProvider": selected, "providers": providers})
    given = wrap("cline", "hi")
    ours = json.loads(given.files[given.environment["CLINE_PROVIDER_SETTINGS_PATH"]])["providers"]
    assert is_proxy(ours["local"]["settings"]["baseUrl"])
    assert ours.get("cloud") == (None if selected == "local" else providers["cloud"])
    assert given.arguments == (["hi", "--compaction", "off"] if selected == "local" else ["hi"])


@windows_lacks("file modes")
def test_clines_copy_is_private(wrap, home, server):
    providers = {"local": {"settings": {"baseUrl": f"{server.url}/v1"}}}
    write_json(home / ".cline/data/settings/providers.json", {"lastUsedProvider": "local", "providers": providers})
    assert wrap("cline", "hi").modes["cline.json"] == 0o600


def test_mini_is_pointed_past_its_config_file(wrap, home, server, is_proxy):
    (home / "project/mine.yaml").write_text(f"model:\r\n  model_kwargs: {{api_base: '{server.url}/v1'}}")
    *arguments, override = wrap("mini", "-c", "mine").arguments
    assert arguments == ["-c", "mine", "-c"]
    assert is_proxy(override.removeprefix("model.model_kwargs.api_base="))


def test_qwen_keeps_its_other_models_and_the_real_system_settings(wrap, home, server, is_proxy):
    hosted, local = {"id": "big", "baseUrl": HOSTED}, {"id": "m", "baseUrl": server.url, "generationConfig": {"a": 1}}
    write_json(home / ".qwen/settings.json", {"modelProviders": {"openai": [hosted, local]}})
    write_json(home / "system.json", {"tools": {"sandbox": True}})
    given = wrap("qwen", QWEN_CODE_SYSTEM_SETTINGS_PATH=str(home / "system.json"))
    settings = json.loads(given.files[given.environment["QWEN_CODE_SYSTEM_SETTINGS_PATH"]])
    untouched, ours = settings["modelProviders"]["openai"]
    assert untouched == hosted
    assert settings["tools"] == {"sandbox": True}
    assert is_proxy(ours["baseUrl"]) is True
    assert ours["generationConfig"] == {"a": 1, "contextWindowSize": 100_000_000}


@pytest.mark.parametrize("by_flag", [False, True])
def test_qwen_set_up_by_an_env_file_or_a_flag(wrap, home, server, is_proxy, by_flag):
    (home / ".env").write_text(f'\ufeffOPENAI_BASE_URL="{HOSTED if by_flag else server.url}"\r\n', encoding="utf-8")
    (home / "project/.env").write_bytes(b"# caf\xe9\nno good\n")
    given = wrap("qwen", *["--openai-base-url", server.url] * by_flag, "-p", "hi")
    assert given.arguments == ["-p", "hi"]
    assert is_proxy(given.environment["OPENAI_BASE_URL"]) is True


def test_aider_is_pointed_by_flags_which_beat_its_files(wrap, home, server, is_proxy):
    (home / ".aider.conf.yml").write_text(f"openai-api-base: {HOSTED}\n")
    (home / "project/.aider.conf.yml").write_text(f"model: openai/m\r\nopenai-api-base: '{server.url}/v1' # mine\r\n")
    write_json(home / ".aider.model.metadata.json", {"openai/m": {"max_input_tokens": 1, "mine": 2}})
    given = wrap("aider")
    flag, url, *rest, path = given.arguments
    assert json.loads(given.files[path])["openai/m"].items() >= {"max_input_tokens": 8192, "mine": 2}.items()
    assert flag == "--openai-api-base"
    assert is_proxy(url) is True
    assert rest == ["--set-env", f"OPENAI_BASE_URL={url}", "--model-metadata-file"]


def test_claude_code_gets_settings_that_keep_the_users_own(wrap, home, server, is_proxy):
    write_json(home / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": server.url}})
    given = wrap("claude", "--settings", '{"env": {"MINE": "1"}}', "hello", ANTHROPIC_BASE_URL=HOSTED)
    *arguments, path = given.arguments
    settings = json.loads(given.files[path])
    assert arguments == ["hello", "--settings"]
    assert shlex.split(settings["statusLine"]["command"]) == [Path(LCS).as_posix(), "statusline"]
    assert is_proxy(settings["env"]["ANTHROPIC_BASE_URL"])
    assert settings["env"]["MINE"] == settings["env"]["DISABLE_AUTO_COMPACT"] == "1"


def test_under_run_the_statusline_is_our_own_line(tmp_path, server):
    source = """
import os, subprocess, sys
from lab.agent import Agent; from lab.apis import MESSAGES; from lab.product import LCS, eventually
Agent(os.environ["ANTHROPIC_BASE_URL"], MESSAGES).ask("Go.")
render = lambda: subprocess.check_output([LCS, "statusline"], input="{}", encoding="utf-8")
sys.stdout.buffer.write(eventually(lambda: (line := render()).startswith("↑") and line).encode())"""
    claude = write_program(tmp_path / "claude", source)
    environment = os.environ | home_variables(tmp_path) | {"PYTHONPATH": os.pathsep.join(sys.path)}
    shown = subprocess.check_output([LCS, "run", "--upstream", server.url, "--", claude], env=environment)
    assert shown.decode() == status()["line"].replace("stopped", "auto") + "\n"


def test_codex_has_its_provider_redirected_and_its_compaction_off(wrap, home, server, is_proxy):
    (home / ".codex").mkdir()
    providers = f'[model_providers]\na.base_url = "http://127.0.0.1:1"\nb.base_url = "{server.url}/v1"'
    (home / ".codex/config.toml").write_text(f'model_provider = "a"\n{providers}')
    *arguments, override = wrap("codex", "exec", "-c", "model_provider=b", "hi").arguments
    [(name, provider)] = tomllib.loads(override)["model_providers"].items()
    assert arguments[:4] == ["exec", "-c", "model_provider=b", "hi"]
    assert "model_auto_compact_token_limit=100000000" in arguments
    assert name == "b"
    assert is_proxy(provider["base_url"])
    assert is_proxy(wrap("codex", "--oss", CODEX_OSS_BASE_URL=server.url).environment["CODEX_OSS_BASE_URL"])


@pytest.mark.parametrize(("arguments", "warm_starts"), [([], 1), (["--session-id", "a"], 0), (["--session", "a"], 0)])
def test_pi_gets_no_warm_start_when_it_may_resume(wrap, home, server, arguments, warm_starts):
    write_json(home / ".pi/agent/models.json", {"providers": {"a": {"baseUrl": server.url}}})
    with patch.object(warm_start, "begin") as begin:
        wrap("pi", *arguments)
    assert begin.call_count == warm_starts


@pytest.mark.parametrize("named_in_a_file", [False, True])
def test_qwen_reads_only_the_nearest_env_file_and_those_of_its_home(wrap, home, server, monkeypatch, named_in_a_file):
    for folder in ("project/inner", "moved"):
        (home / folder).mkdir()
    monkeypatch.chdir(home / "project/inner")
    (home / "project/inner/.env").write_text("DEBUG=1")
    (home / "project/.env").write_text(f"OPENAI_BASE_URL={HOSTED}")
    (home / "moved/.env").write_text(f"OPENAI_BASE_URL={server.url}")
    (home / ".env").write_text(f"OPENAI_BASE_URL={HOSTED}\n" + f"QWEN_HOME={home / 'moved'}" * named_in_a_file, "utf-8")
    wrap("qwen", says=f"Using {server.url}, which", **{} if named_in_a_file else {"QWEN_HOME": str(home / "moved")})


def provider_at(url):
    return {"provider": {"local": {"options": {"baseURL": url}}}}


def test_opencode_can_be_told_to_pass_over_the_projects_files(wrap, home, server):
    write_json(home / ".opencode/opencode.json", provider_at(server.url))
    for name in ("opencode.json", ".opencode/opencode.json"):
        write_json(home / "project" / name, provider_at(HOSTED) | {"model": "other/m"})
    variables = {"OPENCODE_DISABLE_PROJECT_CONFIG": "TRUE", "OPENCODE_CONFIG_DIR": str(home / "empty")}
    given = wrap("opencode", says=f"Using {server.url}, which", **variables)
    assert "compaction" in json.loads(given.environment["OPENCODE_CONFIG_CONTENT"])


def test_opencode_keeps_its_compaction_if_a_managed_file_fixes_the_server(wrap, home, server):
    write_json(home / "project/opencode.json", provider_at(HOSTED))
    write_json(home / "managed/opencode.json", provider_at(server.url))
    says = f"{home / 'managed/opencode.json'} fixes the address"
    given = wrap("opencode", says=says, OPENCODE_TEST_MANAGED_CONFIG_DIR=str(home / "managed"))
    assert "OPENCODE_CONFIG_CONTENT" not in given.environment
