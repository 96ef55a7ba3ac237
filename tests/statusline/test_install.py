import json
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from lab.product import LCS, lcs
from lab.programs import home_variables, least_environment


@pytest.fixture
def path(tmp_path, monkeypatch):
    for name, value in home_variables(tmp_path).items():
        monkeypatch.setenv(name, value)
    (tmp_path / ".claude").mkdir()
    return tmp_path / ".claude/settings.json"


def test_the_installed_command_works_without_a_path(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "new folder"))
    subprocess.run([LCS, "statusline", "--install", "--refresh-interval", "5"], check=True)
    line = json.loads((tmp_path / "new folder/settings.json").read_bytes())["statusLine"]
    command = shlex.split(line.pop("command"))  # on Windows too, Claude Code runs it in bash
    assert line == {"type": "command", "refreshInterval": 5}
    assert Path(command[0]).is_absolute()
    assert subprocess.check_output(command, input=b"{}", env=least_environment()).startswith(b"ctx unknown")


@pytest.mark.parametrize(
    "saved",
    [b"{}", b'{"a":1.50}', '\ufeff{\r\n\t"env": {"statusLine": "é}"},\r\n\t"n": 1e3\r\n}\r\n'.encode()],
)
def test_install_and_uninstall_change_only_that_key_and_keep_backups(path, saved):
    path.write_bytes(saved)
    path.chmod(0o640)
    mode = path.stat().st_mode
    lcs("statusline", "--install")
    installed = path.read_bytes()
    assert json.loads(installed) == json.loads(saved) | {"statusLine": json.loads(installed)["statusLine"]}
    assert "already" in lcs("statusline", "--install").stdout
    lcs("statusline", "--uninstall")
    assert "no status line" in lcs("statusline", "--uninstall").stdout
    assert [file.read_bytes() for file in sorted(path.parent.iterdir())] == [saved, saved, installed]
    assert {file.stat().st_mode for file in path.parent.iterdir()} == {mode}


@pytest.mark.parametrize(("action", "keys"), [("--install", ["a", "statusLine"]), ("--uninstall", ["a"])])
def test_another_tools_line_needs_force(path, action, keys):
    path.write_text(saved := '{"statusLine": {"command": "npx my-lcs statusline", "padding": 2}, "a": 1}')
    assert "--force" in lcs("statusline", action, expect=1).stderr
    assert path.read_text() == saved
    lcs("statusline", action, "--force")
    assert list(json.loads(path.read_text())) == keys
    assert "npx" not in path.read_text()


def test_a_reinstall_keeps_the_users_own_options(path):
    path.write_text('{"statusLine": {"type": "command", "command": "lcs statusline", "padding": 2}}')
    lcs("statusline", "--install", "--refresh-interval", 3)
    line = json.loads(path.read_text())["statusLine"]
    assert line["padding"] == 2
    assert line["refreshInterval"] == 3


def test_a_link_stays_a_link(path, tmp_path):
    (tmp_path / "real.json").write_text("{}")
    with suppress(OSError):
        path.symlink_to(tmp_path / "real.json")
    if not path.is_symlink():
        pytest.skip("This user cannot make symbolic links. Windows allows it in Developer Mode.")
    lcs("statusline", "--install")
    assert path.is_symlink() is True
    assert "statusLine" in json.loads((tmp_path / "real.json").read_bytes())


@pytest.mark.parametrize("saved", [b'{"a": 1,}', b"[]", b"// mine\n{}", "{}".encode("utf-16")])
@pytest.mark.parametrize("action", ["--install", "--uninstall"])
def test_a_file_that_cannot_be_parsed_is_left_alone(path, saved, action):
    path.write_bytes(saved)
    assert f"Left {path} alone" in lcs("statusline", action, "--force", expect=1).stderr
    assert [file.read_bytes() for file in path.parent.iterdir()] == [saved]
