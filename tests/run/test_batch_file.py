"""These check the line that cmd.exe gets."""

import pytest

from littlecoder_status.run.batch_file import command_line, is_a_batch_file


@pytest.mark.parametrize(
    ("prompt", "quoted"),
    [
        ("fix a & del b", '"fix a & del b"'),
        ("50% of %PATH%", '"50%%cd:~,% of %%cd:~,%PATH%%cd:~,%"'),
        ('say " & calc', '"say "" & calc"'),
        ("C:\\dir\\", '"C:\\dir\\\\"'),
    ],
)
def test_a_prompt_stays_one_argument_of_text(prompt, quoted):
    assert command_line(["pi.cmd", prompt], "cmd.exe") == f'"cmd.exe" /e:ON /v:OFF /d /s /c ""pi.cmd" {quoted}"'


def test_a_line_break_is_refused_since_cmd_would_drop_what_follows():
    with pytest.raises(OSError, match="line break"):
        command_line(["pi.cmd", "one\ntwo"], "cmd.exe")


def test_only_batch_files_need_it():
    assert [is_a_batch_file(name) for name in (r"C:\npm\pi.CMD", "pi.bat", "pi.exe")] == [True, True, False]
