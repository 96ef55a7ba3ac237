"""The line of an output that is quoted to show how a command failed."""

import pytest

from littlecoder_status.watchdog.transcript.outputs import failing_line


@pytest.mark.parametrize(
    ("output", "line"),
    [("FAIL\nFAIL example/lexer 0.01s\nFAIL", "FAIL example/lexer 0.01s"), ("compiling\nFAIL", "FAIL"), ("ok", "")],
)
def test_a_line_that_names_the_failure_is_preferred_to_a_bare_word(output, line):
    assert failing_line(output) == line
