"""`lcs --help`."""

from lab.product import lcs


def test_the_help_groups_the_commands_and_cuts_nothing_off():
    shown = lcs("--help", terminal_width=60).stdout
    assert [line for line in shown.splitlines() if line.endswith(":")] == [
        "Options:",
        "Start:",
        "Look:",
        "Steer:",
        "Maintain:",
    ]
    assert "..." not in shown.partition("Start:")[2]
    for hidden in ("recall", "fetch-tokenizer"):
        assert hidden not in shown
        assert "Usage:" in lcs(hidden, "--help").stdout


def test_a_word_that_is_no_command_points_to_the_one_that_does_the_job():
    assert "`lcs compact --undo`" in lcs("undo", expect=2).stderr
    assert "`lcs usage`" in lcs("list", expect=2).stderr
