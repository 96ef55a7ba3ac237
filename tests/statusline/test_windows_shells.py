"""On Windows, Claude Code runs the installed command in Git Bash or in PowerShell."""

import shutil
import subprocess
import sys

import pytest

from littlecoder_status.shell import for_bash_and_powershell

FOLDER = "Ann O'Neil (größe) $HOME & `a` D\u2019Arcy; #1"


def test_only_what_needs_it_is_quoted():
    assert for_bash_and_powershell(["C:/Ann Lee/python.exe", "-m", "a_b"]) == "C:/Ann' 'Lee/python.exe -m a_b"


@pytest.mark.parametrize("shell", ["bash", "pwsh"])
def test_the_shell_runs_a_program_in_any_folder(tmp_path, shell):
    program = shutil.which(shell)
    if not program or "system32" in program.lower():  # that bash is WSL's
        pytest.skip(f"{shell} is not on PATH.")
    name, script = ("lcs.cmd", "@echo ran %1") if sys.platform == "win32" else ("lcs", "#!/bin/sh\necho ran $1")
    lcs = tmp_path / (FOLDER.replace("&", "") if sys.platform == "win32" else FOLDER) / name  # cmd.exe would act on &
    lcs.parent.mkdir()
    lcs.write_text(script)
    lcs.chmod(0o755)
    done = subprocess.run([program, "-c", for_bash_and_powershell([lcs.as_posix(), "statusline"])], capture_output=True)
    assert done.stdout.strip() == b"ran statusline", done.stderr
