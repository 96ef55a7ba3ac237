"""Runs Biome, the linter and formatter for the project's JavaScript, with the given arguments."""

import os
import shutil
import subprocess
import sys

from . import install

if __name__ == "__main__":
    try:
        path = install.search_path("biome")
    except install.Missing as reason:
        print(f"The JavaScript was not checked: {reason}", file=sys.stderr)
        sys.exit(bool(os.environ.get("CI")))
    sys.exit(
        subprocess.run([shutil.which("biome", path=path), *sys.argv[1:]], env=os.environ | {"PATH": path}).returncode
    )
