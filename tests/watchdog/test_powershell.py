"""The files of a PowerShell line are the right ones, or none."""

import json

import pytest

from littlecoder_status.watchdog.messages import Call
from littlecoder_status.watchdog.profiles import CAUTIOUS
from littlecoder_status.watchdog.transcript.calls import file_uses, label, shortest_names
from littlecoder_status.watchdog.transcript.shell import understood


def listed(files):
    return ", ".join(f"{path} {use}" for path, use, _ in files)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (r"cat src\util.ts", "src/util.ts read"),
        (r"type .\src\util.ts", "src/util.ts read"),
        (r'Get-Content -Raw -LiteralPath "C:\My Work\a.py"', "C:/My Work/a.py read"),
        ("get-content a.py -TotalCount 40 -Encoding utf8", "a.py partly read"),
        ("Get-Content a.py | Select-Object -Skip 5 -First 9", "a.py partly read"),
        ("Set-Content a.py 'b.py'", "a.py changed"),
        (r'Set-Content -Value "x `" y" -Path src\a.py -NoNewline', "src/a.py changed"),
        ("@'\nit's; rm b\n'@ | Set-Content a.py", "a.py changed"),
        ("(Get-Content a.py) -replace 'x', 'y' | Set-Content a.py", "a.py changed"),
        ("Add-Content log.txt x; npm test 2>&1 | Out-File -Append out.txt", "log.txt perhaps changed, out.txt changed"),
        (r"Write-Output x > docs\a.md 2>$null", "docs/a.md changed"),
        (r"Remove-Item -Force build\old.py", "build/old.py removed"),
        (r"Set-Location web\app && Get-Content a.py", "web/app/a.py read"),
        (r"Set-Location web; Get-Content a.py", ""),
        ("Remove-Item a.py -WhatIf", ""),
        ("Remove-Item -Recurse build", ""),
        ("Get-Content $file; Get-Content *.py", ""),
        ("Set-Content (Join-Path a b) c", ""),
        ('Set-Content "$root/a" c', ""),
        ("if (Test-Path a) { Remove-Item a }", ""),
        ("if (Test-Path a) { cd a }; Set-Content b c", ""),
        ("Get-ChildItem # | Set-Content a", ""),
        ("Set-Content a 'never closed", ""),
        ("echo 'Get-Content a' > b", "b changed"),
        (r"cat my\ file", "my file read"),
    ],
)
def test_the_right_files_or_none(command, files):
    assert listed(understood(command).files) == files


def test_a_read_is_named_by_its_file_in_the_calls_folder():
    call = Call("1", "shell", json.dumps({"command": ["pwsh", "-c", "gc a.py"], "workdir": "C:\\web"}))
    assert label(call, CAUTIOUS) == "read C:/web/a.py"


def test_a_file_has_one_name_however_it_is_written():
    [file] = file_uses(Call("1", "read", json.dumps({"path": r"C:\web\src\a.py"})), CAUTIOUS)
    assert set(shortest_names([file.path, "src/a.py"]).values()) == {"src/a.py"}


@pytest.mark.parametrize(
    ("command", "has_effects"),
    [("Get-Content a | Select-Object -First 3", False), ("Get-Item (Remove-Item a)", True), ("Set-Content a b", True)],
)
def test_effects(command, has_effects):
    assert understood(command).may_have_effects == has_effects


@pytest.mark.timeout(20)
@pytest.mark.parametrize("repeated", ["(", "@'\n", "'", '"`', "a;"])
def test_a_huge_line_lists_nothing(repeated):
    assert understood("Get-Content $a " + repeated * 20_001).files == ()
