import subprocess
from pathlib import Path

from lab import install


def test_the_extensions_logic_without_pi(tmp_path):
    tests = Path(__file__).with_name("extension.test.mjs")
    command = [install.node(), "--test-reporter=tap", tests]
    with (tmp_path / "report").open("wb") as file:  # under Wine, Node cannot write to a pipe
        code = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    report = (tmp_path / "report").read_text("utf-8")
    assert code == 0, report
    assert "\nok 1 " in report
