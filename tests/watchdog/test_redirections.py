"""Files that a shell command changes by a redirection alone."""

from littlecoder_status.watchdog.transcript.shell import understood


def test_a_bare_redirection_is_a_command_of_its_own():
    files = understood("cd logs && > build.log").files
    assert [(file.path, file.use) for file in files] == [("logs/build.log", "changed")]
