import subprocess
from pathlib import Path

from lab import install


def test_the_extensions_logic_without_pi():
    tests = Path(__file__).with_name("extension.test.mjs")
    done = subprocess.run([install.node(), "--test-reporter=tap", tests], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\nok 1 " in done.stdout
